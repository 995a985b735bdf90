#pragma once

#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "base/arithmetic.h"

// Depthwise convolution, with vectors along the channels and accumulation in fp32. A tile is a few
// neighbouring pixels of one line, which share what they load.

namespace flatout::cpu {

constexpr int kDepthwisePixels = 8;

// A tile has that many pixels, or one fewer where that leaves less of a line's last tile unused.
constexpr int depthwise_tile(std::int64_t pixels) {
  return round_up(pixels, kDepthwisePixels - 1) < round_up(pixels, kDepthwisePixels)
             ? kDepthwisePixels - 1
             : kDepthwisePixels;
}

// Taps that read neighbouring source pixels, while each result moves `step` pixels on.
struct Slide {
  int taps = 1;
  int step = 1;

  bool operator==(const Slide&) const = default;
};

// Whether there is a kernel for it. Any window can be taken as runs of a single tap.
constexpr bool has_kernel(Slide slide) {
  return slide == Slide{1, 1} || slide == Slide{2, 1} || slide == Slide{3, 1} ||
         slide == Slide{3, 2} || slide == Slide{5, 1} || slide == Slide{5, 2} ||
         slide == Slide{7, 1};
}

// Evenly spaced pixels in one line of the destination. The window is `runs` slides.
struct DepthwiseLine {
  Slide slide;
  int runs;
  const float* const* sources;  // [run][span] pixels, enough for whole tiles; padding is zeros
  std::int64_t span;
  const std::int64_t* taps;  // [run][tap]: where its channels start among the weights
  const float* zeros;
  std::int64_t channels;
  std::int64_t pixels;
  std::int64_t offset;  // of the first pixel in the destination
  std::int64_t offset_step;
  bool is_cached;  // the sources have just been written, so they need no prefetching
  bool results_are_cached;
  const float* upcoming;  // if set, the lines of x that will go through the prologue next
};

// Weights and their gradient's sums are [tap][channel].
void convolve_depthwise(const DepthwiseLine& line, const float* weights, const Epilogue& epilogue,
                        bool starts_sums);
void add_depthwise_weight_grad(const DepthwiseLine& line, const float* dy, float* sums);

}  // namespace flatout::cpu
