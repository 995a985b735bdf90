// Add, Sub, Mul and Div where they are no activation: normalising, biases, scales, shortcuts,
// gates.

#include <algorithm>
#include <functional>

#include "nn/layers.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

// The node as x + constant, or as x * constant.
struct ConstantStep {
  int x;  // its position among the inputs
  bool adds;
  HostTensor constant;
  std::string origin;
};

ConstantStep constant_step(const NodeReader& node) {
  const bool commutes = node.op == "Add" || node.op == "Mul";
  const int position = node.input(0).is<Constant>() ? 0 : 1;
  require(commutes || (position == 1 && (node.op == "Sub" || node.op == "Div")), "with a constant");
  HostTensor constant = *node.fixed(position);
  if (!commutes) {
    for (float& value : constant.values) value = node.op == "Sub" ? -value : 1 / value;
  }
  return {1 - position, node.op == "Add" || node.op == "Sub", std::move(constant),
          node.inputs[position].name};
}

std::vector<float> per_channel(const LayerView& x, const HostTensor& constant) {
  const std::optional<std::vector<float>> values = x.per_channel(constant);
  require(values.has_value(), "with a constant that is not one number for each channel");
  return *values;
}

// A tensor that the layer lacks counts as zeros.
template <class Operation>
void update(ListedLayer& layer, const std::string& name, const std::vector<float>& by,
            Operation operation) {
  SharedTensor& tensor = layer.tensors[name];
  HostTensor result = tensor ? *tensor : HostTensor{{std::ssize(by)}, std::vector(by.size(), 0.0F)};
  require(result.values.size() == by.size(), "with shapes that do not fit");
  std::transform(by.begin(), by.end(), result.values.begin(), result.values.begin(), operation);
  tensor = shared(std::move(result));
}

ListedLayer with_sum(ListedLayer layer, const LayerView& x, const HostTensor& constant) {
  if (layer.type == "tokens") {
    const Shape table{1, x.pixels(), x.channels()};
    require(x.view == View::dense({x.batch(), x.pixels(), x.channels()}) &&
                broadcasts_to(constant.shape, table),
            "with a constant that is no table of positions");
    update(layer, TokensLayer::kPositions, constant.values, std::plus());
    return layer;
  }
  require(layer.tensors.contains(".weight"), "with a constant that is no bias");
  update(layer, ".bias", per_channel(x, constant), std::plus());
  return layer;
}

ListedLayer with_product(ListedLayer layer, const LayerView& x, const HostTensor& constant) {
  const std::vector<float> factors = per_channel(x, constant);
  if (layer.type != "layer_norm")
    return {
        "layer_scale", {x.layer}, x.stored, "", {{".gamma", shared({{x.channels()}, factors})}}};
  for (const char* name : {".weight", ".bias"}) update(layer, name, factors, std::multiplies());
  return layer;
}

Term with_constant(NodeReader& node) {
  const ConstantStep step = constant_step(node);
  const LayerView x = node.viewed(step.x);
  ListedLayer layer = (step.adds ? with_sum : with_product)(node.layers[x.layer], x, step.constant);
  layer.origins.push_back(step.origin);
  return node.add(std::move(layer), x.view);
}

Term sum(NodeReader& node) {
  LayerView a = node.viewed(0);
  LayerView b = node.viewed(1);
  require(a.view.shape() == b.view.shape(), "that broadcasts");
  if (a.stored != b.stored && a.is_flat()) {
    a = as_list(node.layers, a);
    b = as_list(node.layers, b);
  }
  require(a.stored == b.stored && a.view == b.view, "of tensors that are arranged differently");
  return node.add({"add", {a.layer, b.layer}, a.stored}, a.view);
}

// Whether broadcasting gives each sample's channel of the map that one of the gate.
bool gates(const LayerView& gate, const LayerView& map) {
  const View& view = map.view;
  if (gate.pixels() != 1 || gate.channels() != map.channels() || view.rank() < 2 ||
      view.axes()[0] != merged({{map.batch(), map.pixels() * map.channels()}}))
    return false;
  for (std::int64_t axis = 1; axis < view.rank(); ++axis) {
    Shape shape(view.shape().size(), 1);
    shape[0] = map.batch();
    shape[axis] = map.channels();
    if (map.has_channels_on(axis) && gate.view == View::dense(shape)) return true;
  }
  return false;
}

Term product(NodeReader& node) {
  LayerView map = node.viewed(0);
  LayerView gate = node.viewed(1);
  if (!gates(gate, map)) std::swap(map, gate);
  require(gates(gate, map), "of two feature maps");
  return node.add({"multiply", {map.layer, gate.layer}, map.stored}, map.view);
}

}  // namespace

Term normalised_image(NodeReader& node) {
  const ConstantStep step = constant_step(node);
  const Term& x = node.input(step.x);
  const std::vector<float> values =
      per_channel({LayerList::kImage, node.layers[LayerList::kImage].shape, x.view}, step.constant);
  Image image = *x.as<Image>();
  for (std::size_t c = 0; c < values.size(); ++c) {
    Normalisation& channel = image.channels[c];
    channel = step.adds ? Normalisation{channel.factor, channel.offset + values[c]}
                        : Normalisation{channel.factor * values[c], channel.offset * values[c]};
  }
  return {image, x.view};
}

Term arithmetic_layer(NodeReader& node) {
  if (node.reads<Constant>()) return with_constant(node);
  require(node.op == "Add" || node.op == "Mul", "of two feature maps");
  return node.op == "Add" ? sum(node) : product(node);
}

}  // namespace flatout::inline onnx
