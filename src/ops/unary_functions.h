#pragma once

#include <array>
#include <string_view>

// The activations that are not a Clamp: ROW(name, value, derivative), as formulas in x. The kernels
// of every back end, the layer of that name, ONNX export and import, and the op cases are all made
// from this table. A formula may use numbers, + - * / and sigmoid().
// clang-format off
#define FLATOUT_UNARY_FUNCTIONS(ROW) \
  ROW(sigmoid, sigmoid(x), sigmoid(x) * (1 - sigmoid(x))) \
  ROW(silu, x * sigmoid(x), sigmoid(x) * (1 + x * (1 - sigmoid(x))))
// clang-format on

// The body of a function of x that returns the value, or the derivative. The type of x decides
// whether that is a double, a float on the GPU, a vector, or a formula for ONNX.
#define FLATOUT_RETURN_UNARY_VALUE(function)                         \
  switch (function) { FLATOUT_UNARY_FUNCTIONS(FLATOUT_UNARY_VALUE) } \
  return x
#define FLATOUT_RETURN_UNARY_DERIVATIVE(function)                         \
  switch (function) { FLATOUT_UNARY_FUNCTIONS(FLATOUT_UNARY_DERIVATIVE) } \
  return x

#define FLATOUT_UNARY_VALUE(name, value, derivative) \
  case UnaryFunction::name:                          \
    return value;
#define FLATOUT_UNARY_DERIVATIVE(name, value, derivative) \
  case UnaryFunction::name:                               \
    return derivative;
#define FLATOUT_UNARY_MEMBER(name, value, derivative) name,
#define FLATOUT_UNARY_LISTED(name, value, derivative) UnaryFunction::name,
#define FLATOUT_UNARY_NAME(name, value, derivative) std::string_view(#name),

namespace flatout::inline ops {

enum class UnaryFunction { FLATOUT_UNARY_FUNCTIONS(FLATOUT_UNARY_MEMBER) };

inline constexpr std::array kUnaryFunctions{FLATOUT_UNARY_FUNCTIONS(FLATOUT_UNARY_LISTED)};

constexpr std::string_view unary_name(UnaryFunction function) {
  constexpr std::array kNames{FLATOUT_UNARY_FUNCTIONS(FLATOUT_UNARY_NAME)};
  return kNames[static_cast<std::size_t>(function)];
}

}  // namespace flatout::inline ops
