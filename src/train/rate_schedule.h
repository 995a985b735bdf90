#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace flatout {

// A straight rise to the peak, then half a cosine down towards 0.
struct RateSchedule {
  double peak = 0;
  std::int64_t warmup_steps = 0;
  std::int64_t steps = 1;

  // `step` counts from 0.
  double at(std::int64_t step) const {
    if (step < warmup_steps) {
      return peak * static_cast<double>(step + 1) / static_cast<double>(warmup_steps);
    }
    const double done =
        static_cast<double>(step - warmup_steps) / static_cast<double>(steps - warmup_steps);
    return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
};

}  // namespace flatout
