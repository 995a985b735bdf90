#pragma once

#include <cstdint>
#include <vector>

namespace flatout::inline report {

// The training steps since the point before.
struct TrainingPoint {
  std::int64_t step = 0;  // steps done so far
  double loss = 0;        // NaN, like top1, if every one of them was skipped
  double top1 = 0;
  double learning_rate = 0;
  double images_per_second = 0;
  double data_wait = 0;  // a share of the time
};

struct ValidationPoint {
  std::int64_t step = 0;
  double loss = 0;  // may be NaN or infinite
  double top1 = 0;
};

// Both in order of step. A run has about a thousand training points at most.
struct History {
  std::vector<TrainingPoint> training;
  std::vector<ValidationPoint> validation;
};

}  // namespace flatout::inline report
