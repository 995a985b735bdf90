#include "onnx/curve.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/layers.h"

namespace flatout::inline onnx {
namespace {

// A graph's constants are rounded to fp32. GELU's tanh form is 500 times further off than this.
constexpr double kTolerance = 1e-6;

// Close together where activations bend, and far out to find any limit that a Clip sets.
Curve sample_points() {
  Curve points{1};
  for (int eighths = -64; eighths <= 64; ++eighths) points.push_back(eighths / 8.0);
  for (int power = -20; power <= 100; power += 4) {
    points.push_back(std::ldexp(1, power));
    points.push_back(std::ldexp(-1, power));
  }
  return points;
}

template <class Function>
bool follows(const Curve& curve, Function function) {
  return std::ranges::equal(curve, identity_curve(), [&](double found, double x) {
    const double wanted = function(x);
    const double size = std::max(std::abs(wanted), std::min(std::abs(x), 1.0));
    return std::abs(found - wanted) <= kTolerance * size;
  });
}

double value_of(UnaryFunction function, double x) { FLATOUT_RETURN_UNARY_VALUE(function); }

}  // namespace

const Curve& identity_curve() {
  static const Curve kPoints = sample_points();
  return kPoints;
}

std::optional<std::string_view> activation_of(const Curve& curve) {
  if (follows(curve, [](double x) { return std::max(x, 0.0); })) return ReluLayer().type();
  if (follows(curve, [](double x) { return std::clamp<double>(x, 0, kRelu6Limit); }))
    return ReluLayer{Clamp::relu6}.type();
  for (const UnaryFunction function : kUnaryFunctions) {
    if (follows(curve, [&](double x) { return value_of(function, x); }))
      return unary_name(function);
  }
  return std::nullopt;
}

std::optional<double> slope_of(const Curve& curve) {
  const double slope = curve[0];
  return follows(curve, [&](double x) { return slope * x; }) ? std::optional(slope) : std::nullopt;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double hard_sigmoid(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }

}  // namespace flatout::inline onnx
