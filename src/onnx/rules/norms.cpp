// Batch norm, local response norm, and layer norm in one node or in several.

#include <fmt/core.h>

#include "onnx/constants.h"
#include "onnx/rules/rules.h"

namespace flatout::inline onnx {
namespace {

using Stage = NormStep::Stage;

constexpr const char* kOtherAxis = "along another axis than the channels";
constexpr const char* kNoNorm = "after a mean over the channels that is no layer norm";

Term batch_norm(NodeReader& node) {
  require(node.attributes.whole("training_mode", 0) == 0, "in training mode");
  LayerView x = node.viewed(0);
  if (x.is_flat()) x = as_list(node.layers, x);
  require(x.has_channels_on(1), kOtherAxis);
  ListedLayer layer{"batch_norm",
                    {x.layer},
                    x.stored,
                    fmt::format("epsilon = {}\n", node.attributes.number("epsilon", 1e-5F))};
  int position = 0;
  for (const char* name : {".weight", ".bias", ".running_mean", ".running_var"})
    layer.tensors[name] = node.fixed(++position);
  layer.origins = {node.inputs[1].name};
  return node.add(layer, x.view);
}

Term local_response_norm(NodeReader& node) {
  const OnnxAttributes& given = node.attributes;
  require(given.whole("size", 0) % 2 == 1, "of an even size");
  const LayerView x = node.feature_map(0);
  return node.add({"local_response_norm",
                   {x.layer},
                   x.stored,
                   fmt::format("size = {}\nalpha = {}\nbeta = {}\nk = {}\n", given.whole("size", 0),
                               given.number("alpha", 1e-4F), given.number("beta", 0.75F),
                               given.number("bias", 1))});
}

// One that neither scales nor shifts.
ListedLayer plain_layer_norm(const LayerView& x, float epsilon) {
  const auto filled = [&](float value) { return shared(expanded({{}, {value}}, {x.channels()})); };
  return {"layer_norm",
          {x.layer},
          x.stored,
          fmt::format("epsilon = {}\n", epsilon),
          {{".weight", filled(1)}, {".bias", filled(0)}}};
}

Term layer_norm(NodeReader& node) {
  LayerView x = node.viewed(0);
  if (x.is_flat()) x = as_list(node.layers, x);
  require(
      x.view.axis(node.attributes.whole("axis", -1)) == x.view.rank() - 1 && x.has_channels_on(-1),
      kOtherAxis);
  ListedLayer layer = plain_layer_norm(x, node.attributes.number("epsilon", 1e-5F));
  layer.tensors[".weight"] = node.fixed(1);
  if (node.has(2)) layer.tensors[".bias"] = node.fixed(2);
  layer.origins = {node.inputs[1].name};
  return node.add(layer, x.view);
}

// Null unless the input is at that stage.
const NormStep* step_at(const NodeReader& node, int position, Stage stage) {
  const auto* step = node.has(position) ? node.input(position).as<NormStep>() : nullptr;
  return step != nullptr && step->stage == stage ? step : nullptr;
}

Term advanced(NormStep step, Stage stage) {
  Shape shape = step.x.view.shape();
  if (stage != Stage::centred && stage != Stage::squares) shape[step.axis] = 1;
  step.stage = stage;
  return {step, View::dense(shape)};
}

bool is_same_norm(const NormStep* a, const NormStep* b) {
  return a != nullptr && b != nullptr && a->x == b->x && a->axis == b->axis;
}

bool squares(const NodeReader& node, const NormStep* centred) {
  if (node.op == "Mul") return is_same_norm(centred, step_at(node, 1, Stage::centred));
  return node.op == "Pow" && centred != nullptr && node.scalar(1) == 2.0F &&
         node.input(1).view.rank() <= centred->x.view.rank();
}

}  // namespace

Term norm_mean(NodeReader& node, std::int64_t axis) {
  if (!node.reads<NormStep>()) return advanced({Stage::mean, node.viewed(0), axis}, Stage::mean);
  const NormStep* step = step_at(node, 0, Stage::squares);
  require(step != nullptr && step->axis == axis, kNoNorm);
  return advanced(*step, Stage::variance);
}

Term norm_arithmetic(NodeReader& node) {
  const NormStep* mean = step_at(node, 1, Stage::mean);
  if (node.op == "Sub" && mean != nullptr && node.viewed(0) == mean->x)
    return advanced(*mean, Stage::centred);
  const NormStep* centred = step_at(node, 0, Stage::centred);
  if (squares(node, centred)) return advanced(*centred, Stage::squares);
  const NormStep* variance = step_at(node, 0, Stage::variance);
  if (node.op == "Add" && variance != nullptr && node.scalar(1) &&
      node.input(1).view.rank() <= variance->x.view.rank())
    return advanced({variance->stage, variance->x, variance->axis, *node.scalar(1)},
                    Stage::with_epsilon);
  const NormStep* with_epsilon = step_at(node, 0, Stage::with_epsilon);
  if (node.op == "Sqrt" && with_epsilon != nullptr)
    return advanced(*with_epsilon, Stage::deviation);
  const NormStep* deviation = step_at(node, 1, Stage::deviation);
  require(node.op == "Div" && is_same_norm(centred, deviation), kNoNorm);
  return node.add(plain_layer_norm(deviation->x, deviation->epsilon), deviation->x.view);
}

Rules norm_rules() {
  return {{"BatchNormalization", batch_norm},
          {"LRN", local_response_norm},
          {"LayerNormalization", layer_norm}};
}

}  // namespace flatout::inline onnx
