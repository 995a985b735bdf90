// Attention, which is a MatMul of queries and keys, a softmax, and a MatMul with values.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

constexpr const char* kNotAttention = "of two tensors that is not self-attention";

using Projections = std::array<Projection, 3>;

// A layer's channels from `first` on, cut into heads. `shape` is [..., tokens, depth], and its
// first axes are the samples and then the heads.
View by_heads(const Shape& stored, const Shape& shape, std::int64_t first) {
  require(stored.size() == 4 && shape.size() >= 2 && count_of(shape) > 0, kNotAttention);
  const std::int64_t tokens = stored[1] * stored[2];
  const std::int64_t channels = stored[3];
  const std::int64_t depth = shape.back();
  const std::int64_t heads = count_of(shape) / depth / tokens / stored[0];
  require(shape[shape.size() - 2] == tokens &&
              count_of({stored[0], heads, tokens, depth}) == count_of(shape) &&
              first + heads * depth <= channels,
          kNotAttention);
  return {shape,
          {{stored[0], tokens * channels}, {heads, depth}, {tokens, channels}, {depth, 1}},
          first};
}

Projection projection_of(NodeReader& node, int position, const View& view) {
  for (const auto& [layer, curve] : features_of(node.layers, node.input(position)).all_curves()) {
    const std::optional<double> factor = slope_of(curve);
    if (!factor) continue;
    require(view == by_heads(node.layers[layer].shape, view.shape(), view.offset()), kNotAttention);
    return {layer, view.offset(), *factor};
  }
  throw Unsupported(kNotAttention);
}

View last_two_swapped(const View& view) {
  std::vector<Runs> axes = view.axes();
  std::swap(axes[view.axis(-1)], axes[view.axis(-2)]);
  return View::of_axes(axes, view.offset());
}

Term scores(NodeReader& node) {
  const View& queries = node.input(0).view;
  const View keys = last_two_swapped(node.input(1).view);
  require(queries.shape() == keys.shape(), kNotAttention);
  Shape shape = queries.shape();
  shape.back() = shape[shape.size() - 2];
  return {
      AttentionScores{projection_of(node, 0, queries), projection_of(node, 1, keys), keys.shape()},
      View::dense(shape)};
}

// Reshapes may have regrouped the samples and heads, but nothing else.
AttentionScores square_scores(const Term& term) {
  const auto* found = term.as<AttentionScores>();
  require(found != nullptr, kNotAttention);
  const Shape& shape = term.view.shape();
  const std::int64_t tokens = found->shape[found->shape.size() - 2];
  require(shape[term.view.axis(-1)] == tokens && shape[term.view.axis(-2)] == tokens,
          "on rearranged scores of attention");
  return *found;
}

// Whether they already lie side by side in one layer, as the attention layer takes them.
bool are_lined_up(const LayerList& layers, const Projections& parts, std::int64_t width) {
  constexpr double kRounding = 1e-6;
  std::int64_t next = 0;
  for (const Projection& part : parts) {
    if (part.layer != parts[0].layer || part.first_channel != next ||
        !(std::abs(part.factor - 1) <= kRounding))
      return false;
    next += width;
  }
  return layers[parts[0].layer].shape.back() == next;
}

// One linear layer in place of those that make them, with their factors in its weights.
LayerId lined_up(LayerList& layers, const Projections& parts, std::int64_t width) {
  ListedLayer all = layers[parts[0].layer];
  HostTensor weight;
  HostTensor bias{{3 * width}};
  for (const Projection& part : parts) {
    const ListedLayer& layer = layers[part.layer];
    require(layer.type == "linear" && layer.inputs == all.inputs,
            "whose queries, keys and values are not linear layers on one input");
    const HostTensor& rows = *layer.tensors.at(".weight");
    const auto own_bias = layer.tensors.find(".bias");
    const auto scaled = [&](float value) { return static_cast<float>(value * part.factor); };
    weight.shape = {3 * width, rows.shape[1]};
    for (std::int64_t row = part.first_channel; row < part.first_channel + width; ++row) {
      const auto first = rows.values.begin() + row * rows.shape[1];
      std::transform(first, first + rows.shape[1], std::back_inserter(weight.values), scaled);
      bias.values.push_back(own_bias != layer.tensors.end() ? scaled(own_bias->second->values[row])
                                                            : 0);
    }
  }
  all.shape.back() = 3 * width;
  all.tensors = {{".weight", shared(std::move(weight))}, {".bias", shared(std::move(bias))}};
  all.origins.clear();
  return layers.add(std::move(all));
}

Term attention(NodeReader& node) {
  const AttentionScores weights = square_scores(node.input(0));
  const View& values = node.input(1).view;
  const std::int64_t depth = weights.shape.back();
  Shape shape = node.input(0).view.shape();
  shape.back() = depth;
  require(weights.after_softmax && values.shape() == shape, kNotAttention);
  Projections parts{weights.queries, weights.keys, projection_of(node, 1, values)};
  // The layer divides by the root of the depth, and the queries take any other factor.
  parts[0].factor *= parts[1].factor * weights.factor * std::sqrt(static_cast<double>(depth));
  parts[1].factor = 1;
  Shape stored = node.layers[parts[0].layer].shape;
  const std::int64_t width = count_of(shape) / (stored[0] * stored[1] * stored[2]);
  stored.back() = width;
  const LayerId input = are_lined_up(node.layers, parts, width)
                            ? parts[0].layer
                            : lined_up(node.layers, parts, width);
  return node.add({"attention", {input}, stored, fmt::format("heads = {}\n", width / depth)},
                  by_heads(stored, shape, 0));
}

}  // namespace

Term attention_product(NodeReader& node) {
  return node.reads<AttentionScores>() ? attention(node) : scores(node);
}

Term scaled_scores(NodeReader& node) {
  constexpr const char* kProblem = "that masks or changes the scores of attention";
  require(node.has(1), kProblem);
  const int other = node.input(0).is<Constant>() && node.op != "Div" ? 0 : 1;
  const Term& x = node.input(1 - other);
  require(x.is<AttentionScores>() && node.input(other).is<Constant>(), kProblem);
  AttentionScores result = *x.as<AttentionScores>();
  const HostTensor& constant = *node.fixed(other);
  require(!result.after_softmax && broadcasts_to(constant.shape, x.view.shape()), kProblem);
  if (node.op == "Add") {
    require(std::ranges::count(constant.values, 0) == std::ssize(constant.values), kProblem);
    return x;
  }
  require((node.op == "Mul" || node.op == "Div") && node.scalar(other), kProblem);
  result.factor *= node.op == "Mul" ? constant.values[0] : 1.0 / constant.values[0];
  return {result, x.view};
}

Term softmax_of_scores(NodeReader& node) {
  const View& view = node.input(0).view;
  AttentionScores result = square_scores(node.input(0));
  // The axis must be spelled out, as its default differs between opsets.
  require(node.op == "Softmax" && !result.after_softmax &&
              view.axis(node.attributes.whole("axis", 0)) == view.rank() - 1,
          "that is not over the keys of attention");
  result.after_softmax = true;
  return {result, view};
}

}  // namespace flatout::inline onnx
