// Gemm and MatMul, and the softmax that follows some of them.

#include "onnx/constants.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

// `weight` is [outputs, inputs].
ListedLayer linear_layer(const NodeReader& node, const LayerView& x, const SharedTensor& weight) {
  const std::int64_t outputs = weight->shape[0];
  ListedLayer layer{.type = "linear",
                    .inputs = {x.layer},
                    .shape = x.stored_with(outputs),
                    .keys = x.is_map() ? "per-position = true\n" : "",
                    .tensors = {{".weight", weight}},
                    .origins = {node.inputs[1].name}};
  if (node.has(2)) {
    const HostTensor& bias = *node.fixed(2);
    require(broadcasts_to(bias.shape, {1, outputs}), "with a bias that does not fit");
    layer.tensors[".bias"] = shared({{outputs}, expanded(bias, {1, outputs}).values});
  }
  return layer;
}

// Keras flattens a map pixel by pixel, and our layer channel by channel.
SharedTensor for_channels_first(const HostTensor& weight, const LayerView& x) {
  const View columns = View::dense({weight.shape[0], x.pixels(), x.channels()});
  return shared(gathered(weight, columns.transposed({0, 2, 1}).reshaped(weight.shape)));
}

Term linear(NodeReader& node) {
  const OnnxAttributes& given = node.attributes;
  require(given.number("alpha", 1) == 1 && given.number("beta", 1) == 1 &&
              given.whole("transA", 0) == 0,
          "with factors");
  LayerView x = node.viewed(0);
  SharedTensor weight = node.fixed(1);
  require(weight->shape.size() == 2, "on a tensor of this rank");
  if (given.whole("transB", 0) == 0) weight = shared(transposed(*weight, {1, 0}));
  require(weight->shape[1] == x.view.shape()[x.view.axis(-1)], "with weights that do not fit");
  if (x.is_flat()) {
    if (x.pixels() > 1 && x.view.has_order_of(View::dense(x.stored))) {
      weight = for_channels_first(*weight, x);
      x.view = channels_first(x.stored).reshaped(x.view.shape());
    }
    x = as_list(node.layers, x);
  }
  require(x.has_channels_on(-1), "along another axis than the channels");
  return node.add(linear_layer(node, x, weight), x.view_with(-1, weight->shape[0]));
}

Term matrix_product(NodeReader& node) {
  return node.reads<Constant>() ? linear(node) : attention_product(node);
}

Term softmax(NodeReader& node) {
  if (node.reads<AttentionScores>()) return softmax_of_scores(node);
  const std::int64_t axis = node.attributes.whole("axis", 1);
  require(axis == 1 || axis == -1, "along another axis than the classes");
  const LayerView x = as_list(node.layers, node.viewed(0));
  return {Probabilities{x.layer}, x.view};
}

}  // namespace

Rules product_rules() {
  return {
      {"Gemm", linear}, {"MatMul", matrix_product}, {"Softmax", softmax}, {"LogSoftmax", softmax}};
}

}  // namespace flatout::inline onnx
