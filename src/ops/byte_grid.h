#pragma once

#include <cstdint>

// The rules of int8 inference. They are constexpr, which lets device code call them.

namespace flatout::inline ops {

// To the nearest whole number from `least` to `most`, ties to even. NaN becomes `least`.
constexpr int round_within(float value, float least, float most) {
  constexpr float kNoFraction = 0x1.8p23F;  // beside this, a float's last bit is worth 1
  const float clamped = value > least ? (value < most ? value : most) : least;
  return static_cast<int>(clamped + kNoFraction - kNoFraction);
}

// The 256 values that an activation's byte can stand for. Zero is one of them.
struct ByteGrid {
  float scale = 1;
  int zero = 0;

  constexpr float value(int code) const { return scale * static_cast<float>(code - zero); }
  constexpr std::uint8_t code(float number) const {
    return static_cast<std::uint8_t>(
        round_within(number * (1 / scale) + static_cast<float>(zero), 0, 255));
  }
  bool operator==(const ByteGrid&) const = default;
};

// A filter's weights are multiples of one step, from -127 to 127.
constexpr float weight_step(float largest_magnitude) {
  return largest_magnitude > 1e-30F ? largest_magnitude / 127 : 1;
}
constexpr std::int8_t weight_code(float weight, float inverse_step) {
  return static_cast<std::int8_t>(round_within(weight * inverse_step, -127, 127));
}

}  // namespace flatout::inline ops
