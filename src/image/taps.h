#pragma once

#include <cstdint>
#include <vector>

#include "image/preprocessing.h"

namespace flatout::inline image {

// One axis of a resize: output pixel i is centred on origin + (skipped + i + 0.5) * scale.
struct Axis {
  int inputs = 0;
  int outputs = 0;
  double scale = 1;
  double origin = 0;
  std::int64_t skipped = 0;
  bool reversed = false;
};

// An antialiasing filter in fixed point: output i is the sum of `count` inputs from first[i] on,
// times the weights from weights[i * count] on.
template <class Weight>
struct Taps {
  int count = 0;
  std::vector<int> first;
  std::vector<Weight> weights;
  std::vector<double> unrounded;  // scratch
};

constexpr int kExactWeightBits = 22;  // Pillow's
constexpr int kFastWeightBits = 14;

using ExactTaps = Taps<std::int32_t>;
using FastTaps = Taps<std::int16_t>;

void compute_taps(const Axis& axis, Interpolation interpolation, ExactTaps& taps);
void compute_taps(const Axis& axis, Interpolation interpolation, FastTaps& taps);

}  // namespace flatout::inline image
