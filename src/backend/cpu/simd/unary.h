#pragma once

#include "backend/cpu/simd/epilogue.h"
#include "base/arithmetic.h"

namespace flatout::cpu {

// Writes function(x) or, unless dy is null, dy times its derivative. `result` may be x or dy.
void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range);

// Copies part of x through a prologue that has terms, to rows that lie `stride` apart.
void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride);

}  // namespace flatout::cpu
