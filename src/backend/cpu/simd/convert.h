#pragma once

#include <cstdint>

namespace flatout::cpu {

// Between fp32 and fp16, or else bf16, exactly as base/half.h does it.
void widen(const std::uint16_t* from, bool fp16, std::int64_t count, float* to);
void narrow(const float* from, bool fp16, std::int64_t count, std::uint16_t* to);

}  // namespace flatout::cpu
