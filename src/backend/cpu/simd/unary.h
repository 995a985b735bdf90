#pragma once

#include "base/arithmetic.h"
#include "ops/unary_functions.h"

namespace flatout::cpu {

// Writes function(x) or, unless dy is null, dy times its derivative. `result` may be x or dy.
void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range);

}  // namespace flatout::cpu
