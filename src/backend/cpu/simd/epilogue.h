#pragma once

#include <cstdint>

#include "ops/clamp.h"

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

// A batch norm and a clamp that are applied to values as they are read.
struct Prologue {
  const float* terms = nullptr;  // those of NormTerms; null: the values stay as they are
  std::int64_t channels = 0;
  Clamp clamp = Clamp::none;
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
  Prologue before_gate;

  Summing summing = Summing::none;
  const float* norm_x = nullptr;
  const float* mean = nullptr;
  PartialSums sums;
};

}  // namespace flatout::cpu
