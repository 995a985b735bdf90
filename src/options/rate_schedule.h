#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace flatout::inline options {

// A straight rise to the peak, and then the shape.
struct RateSchedule {
  enum class Shape {
    cosine,  // half a cosine down towards 0
    step,    // times `decay_rate` every `decay_steps`, counted from the start of the run
    constant,
  };

  double peak = 0;
  std::int64_t warmup_steps = 0;
  std::int64_t steps = 1;
  Shape shape = Shape::cosine;
  std::int64_t decay_steps = 1;
  double decay_rate = 1;

  // `step` counts from 0.
  double at(std::int64_t step) const {
    if (step < warmup_steps) {
      return peak * static_cast<double>(step + 1) / static_cast<double>(warmup_steps);
    }
    const std::int64_t drops = step / decay_steps;
    const double done =
        static_cast<double>(step - warmup_steps) / static_cast<double>(steps - warmup_steps);
    switch (shape) {
      case Shape::cosine:
        return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
      case Shape::step:
        return peak * std::pow(decay_rate, drops);
      case Shape::constant:
        break;
    }
    return peak;
  }
};

}  // namespace flatout::inline options
