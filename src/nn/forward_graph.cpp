#include "nn/forward_graph.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "nn/layer_builder.h"
#include "ops/elementwise.h"
#include "ops/linear.h"

namespace flatout::inline nn {
namespace {

void add_layer(ForwardGraph& forward, const ForwardOptions& options, const Layer& layer,
               bool last) {
  LayerBuilder builder(forward, options, layer);
  try {
    const ValueId output = layer.kind.type().build(builder);
    const TensorType& type = forward.graph.type(output);
    builder.require_moderate(type, type.sample_elements());
    if (last) builder.require_scores(output);
    forward.outputs[layer.name] = output;
  } catch (const InputError& error) {
    reject("{}{}", layer.place_prefix(), error.what());
  }
}

}  // namespace

std::string shape_in_words(const TensorType& type) {
  return fmt::format("{}", fmt::join(std::span(type.shape).subspan(1), "x"));
}

ValueId features_of(const ForwardGraph& forward) {
  for (const Node& node : forward.graph.nodes) {
    if (node.outputs[0] == forward.logits && node.as<Linear>() != nullptr) return node.inputs[0];
  }
  return kNoValue;
}

ForwardGraph build_forward_graph(const Network& network, const Preprocessing& input,
                                 const ForwardOptions& options) {
  ForwardGraph forward;
  forward.graph.samples = options.batch_size;
  forward.pixels = forward.graph.declare(
      "pixels", {DType::u8, input.sample_shape().of_batch(options.batch_size)}, Storage::input);
  forward.outputs[kInputName] =
      forward.graph.add(Normalize(input.mean, input.deviation), kInputName, {forward.pixels})[0];
  const std::vector<bool> used = layers_in_use(network, options.mode == Mode::training);
  for (std::size_t index = 0; index < network.size(); ++index) {
    if (used[index]) add_layer(forward, options, network[index], index + 1 == network.size());
  }
  std::stable_partition(forward.graph.nodes.begin(), forward.graph.nodes.end(),
                        [](const Node& node) { return node.phase == Phase::prepare; });
  forward.logits = forward.outputs.at(network.back().name);
  forward.graph.values[forward.logits].storage = Storage::output;
  return forward;
}

}  // namespace flatout::inline nn
