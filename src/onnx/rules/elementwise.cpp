// Ops on one number or two. They are computed on constants, and on the curves of features.

#include <algorithm>
#include <cmath>
#include <functional>

#include "onnx/constants.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

using Curves = std::map<LayerId, Curve>;
using Function = std::function<double(double, double)>;
using Ops = std::map<std::string, double (*)(double, double)>;

// These ignore the second number.
const Ops& unary_ops() {
  static const Ops kOps{{"Relu", [](double x, double) { return std::max(x, 0.0); }},
                        {"Sigmoid", [](double x, double) { return sigmoid(x); }},
                        {"HardSwish", [](double x, double) { return x * hard_sigmoid(x); }},
                        {"Erf", [](double x, double) { return std::erf(x); }},
                        {"Sqrt", [](double x, double) { return std::sqrt(x); }},
                        {"Neg", [](double x, double) { return -x; }}};
  return kOps;
}

const Ops& binary_ops() {
  static const Ops kOps{{"Add", [](double a, double b) { return a + b; }},
                        {"Sub", [](double a, double b) { return a - b; }},
                        {"Mul", [](double a, double b) { return a * b; }},
                        {"Div", [](double a, double b) { return a / b; }},
                        {"Pow", [](double a, double b) { return std::pow(a, b); }}};
  return kOps;
}

// Only for constants, as their steps could fall between the points of a curve.
const Ops& stepped_ops() {
  static const Ops kOps{{"Ceil", [](double x, double) { return std::ceil(x); }},
                        {"Floor", [](double x, double) { return std::floor(x); }},
                        {"Equal", [](double a, double b) { return a == b ? 1.0 : 0.0; }},
                        {"GreaterOrEqual", [](double a, double b) { return a >= b ? 1.0 : 0.0; }}};
  return kOps;
}

// `second` is the position of the second operand, or 0 if there is none.
Term folded(const NodeReader& node, const Function& function, int second) {
  const Shape shape = broadcast_shape(node.fixed(0)->shape, node.fixed(second)->shape);
  HostTensor result = expanded(*node.fixed(0), shape);
  const HostTensor other = expanded(*node.fixed(second), shape);
  const bool is_integer = node.input(0).as<Constant>()->is_integer;
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    const double value = function(result.values[i], other.values[i]);
    result.values[i] = static_cast<float>(is_integer ? std::trunc(value) : value);
  }
  return constant_term(std::move(result), is_integer);
}

// The operand as a function of that layer's elements, seen through that view.
std::optional<Curve> curve_of(NodeReader& node, int position, LayerId layer, const View& view) {
  const Term& operand = node.input(position);
  if (operand.is<Constant>()) {
    if (!node.scalar(position) || operand.view.rank() > view.rank()) return std::nullopt;
    return Curve(identity_curve().size(), *node.scalar(position));
  }
  const Curves curves = features_of(node.layers, operand).all_curves();
  if (operand.view != view || !curves.contains(layer)) return std::nullopt;
  return curves.at(layer);
}

// The result as a function of each layer that decides it alone.
Curves curves_after(NodeReader& node, const Function& function, const Term& x, int second) {
  Curves after;
  for (const auto& entry : features_of(node.layers, x).all_curves()) {
    std::optional<Curve> a = curve_of(node, 0, entry.first, x.view);
    const std::optional<Curve> b = curve_of(node, second, entry.first, x.view);
    if (!a || !b) continue;
    std::transform(a->begin(), a->end(), b->begin(), a->begin(), function);
    after[entry.first] = *a;
  }
  return after;
}

// The layer that gives this result, if there is one yet.
std::optional<LayerId> layer_for(NodeReader& node, const Curves& curves) {
  for (const auto& [input, curve] : curves) {
    if (slope_of(curve) == 1.0) return input;
    if (const std::optional<std::string_view> type = activation_of(curve))
      return node.layers.add({std::string(*type), {input}, node.layers[input].shape});
  }
  try {
    return arithmetic_layer(node).as<Features>()->layer;
  } catch (const Unsupported&) {
    return std::nullopt;  // later nodes may still complete an activation
  }
}

Term applied(NodeReader& node, const Function& function, int second = 0) {
  const Term& x = node.input(node.input(0).is<Constant>() ? second : 0);
  if (x.is<Constant>()) return folded(node, function, second);
  if (node.reads<AttentionScores>()) return scaled_scores(node);
  if (node.reads<NormStep>()) return norm_arithmetic(node);
  if (x.is<Image>() && second > 0 && node.reads<Constant>()) return normalised_image(node);
  const Curves curves = curves_after(node, function, x, second);
  if (curves.empty()) return arithmetic_layer(node);
  return {Features{layer_for(node, curves), curves, node.op}, x.view};
}

Term unary(NodeReader& node) { return applied(node, unary_ops().at(node.op)); }
Term binary(NodeReader& node) { return applied(node, binary_ops().at(node.op), 1); }

Term stepped(NodeReader& node) {
  require(node.input(0).is<Constant>(), "on anything but constants");
  return folded(node, stepped_ops().at(node.op), node.has(1) ? 1 : 0);
}

Term clip(NodeReader& node) {
  const double least = node.number("min", 1, -HUGE_VALF);
  const double most = node.number("max", 2, HUGE_VALF);
  return applied(node, [&](double x, double) { return std::min(std::max(x, least), most); });
}

Term hard_sigmoid_node(NodeReader& node) {
  const double slope = node.attributes.number("alpha", 0.2F);
  const double middle = node.attributes.number("beta", 0.5F);
  return applied(node, [&](double x, double) { return std::clamp(slope * x + middle, 0.0, 1.0); });
}

Term gelu(NodeReader& node) {
  require(node.attributes.text("approximate", "none") == "none", "in its tanh form");
  return applied(node, [](double x, double) { return x * normal_cdf(x); });
}

}  // namespace

Rules elementwise_rules() {
  Rules rules{{"Clip", clip}, {"HardSigmoid", hard_sigmoid_node}, {"Gelu", gelu}};
  for (const auto& op : unary_ops()) rules[op.first] = unary;
  for (const auto& op : binary_ops()) rules[op.first] = binary;
  for (const auto& op : stepped_ops()) rules[op.first] = stepped;
  return rules;
}

}  // namespace flatout::inline onnx
