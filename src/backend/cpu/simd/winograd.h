#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "backend/cpu/simd/tiles.h"
#include "backend/cpu/simd/windows.h"
#include "base/arithmetic.h"

// The transforms of Winograd's method, which gets a patch of a convolution from fewer products:
//   F(2, 3): 2x2 outputs of a 3x3 window from 16 products, in place of 36
//   F(4, 3): 4x4 outputs of a 3x3 window from 36, in place of 144
//   F(2, 5): 2x2 outputs of a 5x5 window from 36, in place of 100
// Transformed data lies in planes, one for each product.

namespace flatout::cpu {

// The patches that cover a batch of output images, counted through the batch.
struct Patches {
  Image input;
  Image output;
  int size;  // of the window: 3 or 5
  int tile;  // the side of a patch of outputs
  std::int64_t padding;

  int taps() const { return size * size; }
  int planes() const { return (size + tile - 1) * (size + tile - 1); }
  std::int64_t down() const { return divide_up(output.height, tile); }
  std::int64_t across() const { return divide_up(output.width, tile); }
  std::int64_t per_sample() const { return down() * across(); }

  // Patches on an edge may hold fewer pixels.
  std::int64_t pixels_before(std::int64_t patch) const {
    const std::int64_t top = patch / across() % down() * tile;
    return (patch / per_sample() * output.height + top) * output.width +
           patch % across() * tile * std::min<std::int64_t>(tile, output.height - top);
  }

  // Roughly what some patches touch of the input or the output, as the share `part` of `parts`.
  Upcoming near(const float* tensor, const Image& image, Range patches, Range channels, int part,
                int parts) const {
    if (tensor == nullptr || patches.size() <= 0) return {};
    const auto place = [&](std::int64_t patch) {
      return pixels_before(patch) * (image.height * image.width) / (output.height * output.width);
    };
    const std::int64_t first = place(patches.begin);
    const Range rows = part_of(place(patches.end) - first, parts, part);
    return {tensor + (first + rows.begin) * image.channels + channels.begin, image.channels,
            rows.size(), channels.size()};
  }
};

struct Planes {
  float* data;
  std::int64_t plane_stride;
  std::int64_t row_stride;  // from one patch to the next
};

// The inputs of each patch, to planes of [patch][channel]. Rows are filled to whole vectors.
// `zeros` is as long as a pixel.
void transform_inputs(const Patches& grid, const float* input, const Prologue& prologue,
                      const float* zeros, Range patches, Range channels, const Planes& planes);

// At most this many channels go through transform_outputs at once.
constexpr int kMostOutputChannels = 64;

// From planes of [patch][channel] to the output, through the epilogue.
void transform_outputs(const Patches& grid, const Planes& planes, Range patches, Range channels,
                       const Epilogue& epilogue);

// The output gradients of each patch, to planes that are packed right matrices with the
// patches as their depth. `planes.row_stride` is the width of a panel.
void transform_output_gradients(const Patches& grid, const float* dy, const float* zeros,
                                Range patches, Range channels, const Planes& planes);

// In place, on `count` floats of each plane: from the taps to the planes, and the transpose.
void transform_weights(const Patches& grid, float* planes, std::int64_t plane_stride,
                       std::int64_t count);
void transform_weight_gradients(const Patches& grid, float* planes, std::int64_t plane_stride,
                                std::int64_t count);

}  // namespace flatout::cpu
