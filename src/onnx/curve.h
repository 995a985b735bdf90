#pragma once

#include <optional>
#include <string_view>
#include <vector>

// Exporters spell an activation in many ways. So a chain of nodes is run on sample points, and the
// result is compared with the activations that have a layer.
namespace flatout::inline onnx {

// The values of a function at those points.
using Curve = std::vector<double>;

const Curve& identity_curve();
// The type of the layer that computes it, if any.
std::optional<std::string_view> activation_of(const Curve& curve);
// The factor, if it only multiplies by one.
std::optional<double> slope_of(const Curve& curve);

// What the formulas of ops/unary_functions.h may use.
double sigmoid(double x);
double normal_cdf(double x);
double hard_sigmoid(double x);

}  // namespace flatout::inline onnx
