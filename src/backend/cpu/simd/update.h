#pragma once

#include <cstdint>

namespace flatout::cpu {

bool all_finite(const float* values, std::int64_t count);

float sum_of_squares(const float* values, std::int64_t count);

// sum = share * value, plus the old sum unless this is the `first`.
void add_share(const float* value, float share, bool first, std::int64_t count, float* sum);

// average += gain * (value - average)
void move_towards(const float* value, float gain, std::int64_t count, float* average);

// A run of one tensor, and the constants of this step.
struct UpdateRun {
  float* weight;
  const float* gradient;
  float* velocity;
  float* squares;  // Adam only
  std::int64_t count;
  float rate;
  float weight_decay;
  float gradient_factor;
};

struct AdamConstants {
  float velocity_gain;  // 1 - beta
  float squares_gain;
  float velocity_correction;  // 1 / (1 - beta^step)
  float squares_correction;
  float epsilon;
  bool decoupled;  // weight decay goes around the moments, as in AdamW
};

void sgd_update(const UpdateRun& run, float momentum, bool nesterov);
void adam_update(const UpdateRun& run, const AdamConstants& constants);

}  // namespace flatout::cpu
