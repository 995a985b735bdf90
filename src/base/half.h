#pragma once

#include <bit>
#include <cstdint>

// The two 16-bit floats. Narrowing rounds to the nearest even, overflows to infinity and keeps NaN.

namespace flatout::inline base {

struct BFloat16 {
  std::uint16_t bits;

  static BFloat16 nearest(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded =
        value != value ? 0x7fc00000U : wide + 0x7fffU + (wide >> 16U & 1U);
    return {static_cast<std::uint16_t>(rounded >> 16U)};
  }

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

struct Float16 {
  std::uint16_t bits;

  static Float16 nearest(float value) {
    const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) & 0x80000000U;
    const std::uint32_t wide = std::bit_cast<std::uint32_t>(value) ^ sign;
    const auto magnitude = std::bit_cast<float>(wide);
    std::uint32_t narrow = (wide - (112U << 23U) + 0xfffU + (wide >> 13U & 1U)) >> 13U;
    // Beside 0.5, the last bit of a float is worth that of a denormal, so the adder rounds.
    if (magnitude < 0x1p-14F) narrow = std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7ffU;
    if (magnitude >= 0x1p16F) narrow = 0x7c00;
    if (value != value) narrow = 0x7e00;
    return {static_cast<std::uint16_t>(sign >> 16U | narrow)};
  }

  explicit operator float() const {
    const std::uint32_t exponent = bits >> 10U & 0x1fU;
    const std::uint32_t fraction = bits & 0x3ffU;
    // The exponent's bias goes from 15 to 127; all ones, for infinity and NaN, stays all ones.
    const std::uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 112;
    const float magnitude = exponent == 0
                                ? static_cast<float>(fraction) * 0x1p-24F
                                : std::bit_cast<float>(wide_exponent << 23U | fraction << 13U);
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }
};

}  // namespace flatout::inline base
