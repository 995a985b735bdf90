#pragma once

#include <cstdint>
#include <optional>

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

struct UpdateRule {
  float momentum;  // SGD only
  bool nesterov;
  std::optional<AdamConstants> adam;
};

void update_run(const UpdateRun& run, const UpdateRule& rule);

// Up to kTileRows runs of a matrix, whose gradient is left . panels.
struct FactoredRuns {
  UpdateRun first;  // without a gradient
  std::int64_t rows;
  std::int64_t stride;
  const float* left;  // [depth][kTileRows]
  const float* panels;
  std::int64_t depth;
};
void update_from_factors(const FactoredRuns& runs, const UpdateRule& rule);

}  // namespace flatout::cpu
