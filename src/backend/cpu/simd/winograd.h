#pragma once

#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "backend/cpu/simd/windows.h"
#include "base/arithmetic.h"

// The transforms of Winograd's F(2x2, 3x3), which gets a 2x2 patch of a 3x3 convolution from 16
// products in place of 36. Its constants are 0, 1 and 1/2, so it rounds no worse than the direct
// sum. A 5x5 window is cut into 3 and 2 taps along each axis, which keeps those constants and
// takes 49 products in place of 100. Transformed data lies in planes, one for each product.

namespace flatout::cpu {

// The 2x2 patches that cover a batch of output images, counted through the batch.
struct Patches {
  Image input;
  Image output;
  int size;  // of the window: 3 or 5
  std::int64_t padding;

  int taps() const { return size * size; }
  int planes() const { return size == 3 ? 16 : 49; }
  std::int64_t down() const { return divide_up(output.height, 2); }
  std::int64_t across() const { return divide_up(output.width, 2); }
  std::int64_t per_sample() const { return down() * across(); }
};

struct Planes {
  float* data;
  std::int64_t plane_stride;
  std::int64_t row_stride;  // from one patch to the next
};

// The inputs of each patch, to planes of [patch][channel]. Rows are filled to whole vectors.
// `zeros` is as long as a pixel.
void transform_inputs(const Patches& grid, const float* input, const float* zeros, Range patches,
                      Range channels, const Planes& planes);

// At most this many channels go through transform_outputs at once.
constexpr int kMostOutputChannels = 64;

// From planes of [patch][channel] to the output, through the epilogue.
void transform_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue);

// The 2x2 output gradients of each patch, to planes that are packed right matrices with the
// patches as their depth. `planes.row_stride` is the width of a panel.
void transform_output_gradients(const Patches& grid, const float* dy, const float* zeros,
                                Range patches, Range channels, const Planes& planes);

// In place, on `count` floats of each plane: from the taps to the planes, and the transpose.
void transform_weights(const Patches& grid, float* planes, std::int64_t plane_stride,
                       std::int64_t count);
void transform_weight_gradients(const Patches& grid, float* planes, std::int64_t plane_stride,
                                std::int64_t count);

}  // namespace flatout::cpu
