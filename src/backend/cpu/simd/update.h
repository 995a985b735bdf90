#pragma once

#include <cstdint>

namespace flatout::cpu {

bool all_finite(const float* values, std::int64_t count);

// A run of one tensor, and the constants of this step.
struct UpdateRun {
  float* weight;
  const float* gradient;
  float* velocity;
  float* squares;  // AdamW only
  std::int64_t count;
  float rate;
  float weight_decay;
};

struct AdamConstants {
  float velocity_gain;  // 1 - beta
  float squares_gain;
  float velocity_correction;  // 1 / (1 - beta^step)
  float squares_correction;
  float epsilon;
};

void sgd_update(const UpdateRun& run, float momentum);
void adamw_update(const UpdateRun& run, const AdamConstants& constants);

}  // namespace flatout::cpu
