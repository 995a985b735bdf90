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

// Copies part of x through a prologue that has terms, to rows that lie `stride` apart.
void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride);

// The name of the instruction set that these kernels run on.
const char* simd_target_name();

}  // namespace flatout::cpu
