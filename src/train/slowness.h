#pragma once

#include <string>

#include "flatout/train.h"

namespace flatout::inline training {

// Each from 0 to 1.
struct TimeShares {
  double data_wait = 0;
  double validation = 0;
  double overhead = 0;  // of the steps alone
};

// One line with the cause and the fix, or nothing if no share is large. `options` are resolved.
std::string slowness_hint(const TimeShares& shares, const TrainOptions& options);

}  // namespace flatout::inline training
