#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "ops/window.h"

// Kernels that slide a window over NHWC images. Lines and pixels count through the whole batch.

namespace flatout::cpu {

struct Image {
  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
};

struct Sliding {
  Window window;
  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
  std::int64_t output_height;
  std::int64_t output_width;

  Sliding(const Window& shape, const Shape& input, const Shape& output)
      : window(shape),
        height(input[1]),
        width(input[2]),
        channels(input[3]),
        output_height(output[1]),
        output_width(output[2]) {}
  std::int64_t patch_length() const { return channels * window.size * window.size; }
};

// How many floats gather_patches may write past the end of a row.
constexpr int kPatchSlack = 16;

// Copies `columns` of the window's content at each output pixel into a row of `patches`.
// `x_end` is the end of the memory that may be read.
void gather_patches(const Sliding& sliding, const float* x, const float* x_end, Range pixels,
                    Range columns, float* patches, std::int64_t stride);

// The same for a window that holds only some of the channels.
void gather_group_patches(const Sliding& sliding, Range channels, const float* x,
                          const float* x_end, Range pixels, Range columns, float* patches,
                          std::int64_t stride);

}  // namespace flatout::cpu
