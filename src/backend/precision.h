#pragma once

#include <array>
#include <string_view>

#include "graph/tensor_type.h"

namespace flatout::inline backend {

// tf32 keeps fp32 tensors, and lets products round their operands to 11 bits.
enum class Precision { fp32, tf32, fp16, bf16 };

inline constexpr std::array kPrecisions{Precision::fp32, Precision::tf32, Precision::fp16,
                                        Precision::bf16};

constexpr std::string_view name_of(Precision precision) {
  constexpr std::array<std::string_view, 4> kNames{"fp32", "tf32", "fp16", "bf16"};
  return kNames[static_cast<int>(precision)];
}

constexpr DType dtype_of(Precision precision) {
  if (precision == Precision::fp16) return DType::f16;
  return precision == Precision::bf16 ? DType::bf16 : DType::f32;
}

}  // namespace flatout::inline backend
