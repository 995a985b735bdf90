#pragma once

#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "base/arithmetic.h"

// Layer norm and softmax, which reduce along each row.

namespace flatout::cpu {

struct LayerNormRows {
  const float* x;
  const float* scale;
  std::int64_t channels;
  float epsilon;
  float* result;  // may be any of the inputs that have rows
};

void layer_norm_rows(const LayerNormRows& work, const float* shift, Range rows);

// Leaves the rows' share of the shift's gradient in sums.first, and of the scale's in sums.second.
// The residual may be null.
void layer_norm_grad_rows(const LayerNormRows& work, const float* dy, const float* residual,
                          const PartialSums& sums, Range rows);

// Rows of `count` scores, with room for whole vectors.
struct ScoreRows {
  float* values;
  std::int64_t stride;
  std::int64_t rows;
  std::int64_t count;
  float factor;  // positive; the softmax is of the scores times this
};

void softmax_rows(const ScoreRows& scores);

// Turns the gradient for the result of softmax_rows into that for its scores.
void softmax_grad_rows(const ScoreRows& shares, float* gradients);

}  // namespace flatout::cpu
