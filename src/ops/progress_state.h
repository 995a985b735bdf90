#pragma once

#include "graph/tensor_type.h"

// The small records that a step keeps on the device. Their rules are constexpr, which lets device
// code call them.

namespace flatout::inline ops {

// In fp16, the loss is multiplied by this, so that small gradients do not round to zero.
struct LossScale {
  float scale = 65536;
  float clean_steps = 0;

  constexpr void adjust(bool finite) {
    constexpr float kStepsToDouble = 2000;
    constexpr float kLargest = 0x1p40F;
    clean_steps = finite ? clean_steps + 1 : 0;
    if (!finite && scale > 1) scale /= 2;
    if (clean_steps < kStepsToDouble) return;
    clean_steps = 0;
    if (scale < kLargest) scale *= 2;
  }

  static TensorType type() { return {DType::f32, {sizeof(LossScale) / sizeof(float)}}; }
};

// Running totals, so that the host need not wait for each step.
struct Totals {
  double loss = 0;  // summed over samples, like the next two over applied steps only
  double correct = 0;
  double samples = 0;
  double applied_steps = 0;
  double skipped_steps = 0;
  double skipped_in_a_row = 0;  // not counting those that a lower loss scale may mend

  // `scale` may be null.
  constexpr void count(bool finite, float mean_loss, float top1, int batch,
                       const LossScale* scale) {
    if (!finite) {
      ++skipped_steps;
      const bool overflowed = scale != nullptr && scale->scale > 1 && mean_loss - mean_loss == 0;
      if (!overflowed) ++skipped_in_a_row;
      return;
    }
    loss += double{mean_loss} * batch;
    correct += static_cast<double>(static_cast<int>(2.0 * top1 * batch + 1) >> 1);  // rounded
    samples += batch;
    ++applied_steps;
    skipped_in_a_row = 0;
  }

  static TensorType type() { return {DType::f64, {sizeof(Totals) / sizeof(double)}}; }
};

// What undoes the loss scale, and clips the gradients to `largest_norm`. Both may be null.
constexpr float gradient_factor(float largest_norm, const float* norm, const LossScale* scale) {
  const float unscale = scale != nullptr ? 1 / scale->scale : 1;
  const float clip = norm != nullptr ? largest_norm / (*norm * unscale + 1e-6F) : 1;
  return clip < 1 ? clip * unscale : unscale;
}

}  // namespace flatout::inline ops
