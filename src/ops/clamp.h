#pragma once

#include <algorithm>
#include <string>

namespace flatout::inline ops {

// The activations that only clip their input, and so can be fused into the op before them. Each
// value of the enum clips at least as much as the one before it, and lets NaN through so that the
// finite check sees it. The gradient passes where the result lies strictly between the limits, so
// the backward pass needs only that result, which is called the *gate*. All other activations are
// in unary_functions.h.
enum class Clamp { none, relu, relu6 };

constexpr float kRelu6Limit = 6;

// The one clamp that does the work of both.
constexpr Clamp combined(Clamp first, Clamp second) { return std::max(first, second); }

// Appends the clamp, if there is one, to an op's other attributes.
inline std::string with_clamp(const std::string& attributes, Clamp clamp) {
  if (clamp == Clamp::none) return attributes;
  return attributes + (attributes.empty() ? "" : " ") + (clamp == Clamp::relu ? "relu" : "relu6");
}

}  // namespace flatout::inline ops
