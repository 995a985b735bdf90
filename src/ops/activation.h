#pragma once

#include <algorithm>
#include <string>

namespace flatout {

// What an op may end in. Each clips at least as much as the one before, and lets NaN through so
// that the finite check sees it. The gradient passes where the result lies strictly between the
// limits, so the result serves as its *gate*.
enum class Activation { none, relu, relu6 };

constexpr float kRelu6Limit = 6;

// The one activation that does the work of both.
constexpr Activation combined(Activation first, Activation second) {
  return std::max(first, second);
}

// Appends the activation, if there is one, to an op's other attributes.
inline std::string with_activation(const std::string& attributes, Activation activation) {
  if (activation == Activation::none) return attributes;
  return attributes + (attributes.empty() ? "" : " ") +
         (activation == Activation::relu ? "relu" : "relu6");
}

}  // namespace flatout
