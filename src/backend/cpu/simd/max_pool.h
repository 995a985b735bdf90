#pragma once

#include "backend/cpu/simd/windows.h"
#include "ops/clamp.h"

// Max pooling of NHWC images. Lines count through the whole batch.

namespace flatout::cpu {

// One line of the output. Given a per-channel `factor`, the winner is the largest x * factor.
// Without one, `winners` may be null.
void max_pool_line(const Sliding& sliding, Clamp clamp, const float* x, const float* factor,
                   std::int64_t line, float* y, std::uint8_t* winners);

// Gives one line of dx the gradients that it won. Given a per-channel `factor`, they are multiplied
// by it and added to what dx holds.
void collect_won_gradients(const Sliding& sliding, const float* dy, const float* factor,
                           const std::uint8_t* winners, std::int64_t line, float* dx);

}  // namespace flatout::cpu
