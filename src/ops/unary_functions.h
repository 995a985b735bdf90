#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

// The activations that are not a Clamp: ROW(name, value, derivative), as formulas in x. The kernels
// of every back end, the layer of that name, ONNX export and import, and the op cases are all made
// from this table. A formula may use whole numbers, + - * /, and these functions, which each back
// end defines: sigmoid, normal_cdf, normal_density, hard_sigmoid and hard_sigmoid_slope.
// clang-format off
#define FLATOUT_UNARY_FUNCTIONS(ROW) \
  ROW(sigmoid, sigmoid(x), sigmoid(x) * (1 - sigmoid(x))) \
  ROW(silu, x * sigmoid(x), sigmoid(x) * (1 + x * (1 - sigmoid(x)))) \
  ROW(gelu, x * normal_cdf(x), normal_cdf(x) + x * normal_density(x)) \
  ROW(hard_sigmoid, hard_sigmoid(x), hard_sigmoid_slope(x)) \
  ROW(hard_swish, x * hard_sigmoid(x), hard_sigmoid(x) + x * hard_sigmoid_slope(x))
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

// A function that another op may have taken on.
using FusedFunction = std::optional<UnaryFunction>;

// Appends the function, if there is one, to an op's other attributes.
inline std::string with_function(const std::string& attributes, FusedFunction function) {
  if (!function) return attributes;
  return attributes + (attributes.empty() ? "" : " ") + std::string(unary_name(*function));
}

}  // namespace flatout::inline ops
