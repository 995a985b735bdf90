#pragma once

#include <cstdint>

#include "ops/clamp.h"
#include "ops/unary_functions.h"

namespace flatout::cpu {

enum class Summing {
  none,
  plain,      // first += v
  moments,    // first += v - centre, second += (v - centre)^2
  with_norm,  // first += v, second += v * (norm_x - mean)
};

// One chunk of rows' share of per-channel sums. Moments are taken around a centre near the data,
// so that a large mean does not cancel the variance away.
struct PartialSums {
  float* centre = nullptr;
  float* first = nullptr;
  float* second = nullptr;
};

// A batch norm and a clamp or a function, which are applied to values as they are read.
struct Prologue {
  const float* terms = nullptr;  // those of NormTerms; null: the values stay as they are
  std::int64_t channels = 0;
  Clamp clamp = Clamp::none;
  FusedFunction function;
};

// The memory-bound steps that follow a computation, done while its results are still in cache.
// In order: bias, residual, clamp, gate, store, sums. Null members are left out. The tensors
// are all laid out like the destination, and the residual or the gate may be the destination
// itself.
struct Epilogue {
  float* destination = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Clamp clamp = Clamp::none;
  const float* gate = nullptr;
  Clamp gated_by = Clamp::relu;
  // Without a gate it takes the place of the clamp, and then there are no residual and no sums.
  // With one it takes that of `gated_by`, and then there are no bias and no clamp.
  FusedFunction function;
  Prologue before_gate;

  Summing summing = Summing::none;
  const float* norm_x = nullptr;
  const float* mean = nullptr;
  PartialSums sums;

  // Whether it has at most a bias, a residual and a clamp, which a tile can apply in its registers.
  bool is_plain() const {
    return destination != nullptr && gate == nullptr && !function && summing == Summing::none;
  }
};

}  // namespace flatout::cpu
