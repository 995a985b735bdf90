#pragma once

#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "base/arithmetic.h"

// Memory-bound passes over some rows of a tensor, whose rows are `channels` long.

namespace flatout::cpu {

// Runs an epilogue with `source`, laid out like its destination, as the results.
void finish_rows(const Epilogue& epilogue, const float* source, std::int64_t channels, Range rows,
                 Range columns);

// y = (x - centre) * factor + offset + other * other_factor, then the clamp. All but x, y and
// other are per channel. Null means no `other`, or a factor of 1 for it. y may be x or other.
struct Affine {
  const float* x;
  const float* centre;
  const float* factor;
  const float* offset;
  const float* other;
  const float* other_factor;
  Clamp clamp;
  float* y;
};
void affine_rows(const Affine& affine, std::int64_t channels, Range rows);

// y = x * factor + residual + spread * spread_share, for rows of one sample.
struct Scaling {
  const float* x;         // these two have rows that lie `x_stride` apart
  const float* residual;  // may be null, like the spread
  std::int64_t x_stride;
  const float* factor;
  const float* spread;
  float spread_share;
  float* y;
  std::int64_t y_stride;
};
void scale_rows(const Scaling& scaling, std::int64_t rows, std::int64_t columns);

// For each column, the sum down the rows of a * b, or of a if b is null, times `factor`.
struct ColumnSums {
  const float* a;
  const float* b;
  std::int64_t stride;
  float factor;
  float* sums;
};
void sum_columns(const ColumnSums& work, std::int64_t rows, std::int64_t columns);

// to = (bytes - centres) * factors
void normalise_bytes(const std::uint8_t* bytes, const float* centres, const float* factors,
                     std::int64_t count, float* to);

// The name of the instruction set that these kernels run on.
const char* simd_target_name();

}  // namespace flatout::cpu
