#include "flatout/summary.h"

#include "base/error.h"
#include "engine/device.h"
#include "options/checks.h"
#include "profile/bench_input.h"

namespace flatout {
namespace {

Shape without_batch(const TensorType& type) { return {type.shape.begin() + 1, type.shape.end()}; }

std::vector<LayerSummary> summarize_layers(const ModelSpec& spec, const ForwardGraph& forward) {
  const Graph& graph = forward.graph;
  std::map<std::string, double> flops;
  for (const Node& node : graph.nodes) {
    flops[node.name] += node.op->flops(graph.signature(node).inputs);
  }
  std::map<std::string, std::int64_t> parameters;
  for (const Parameter& parameter : forward.parameters) {
    if (parameter.role == Parameter::Role::statistic) continue;
    parameters[parameter.layer] += parameter.type.elements();
  }
  std::vector<LayerSummary> layers;
  for (const Layer& layer : spec.layers()) {
    const TensorType& output = graph.type(forward.outputs.at(layer.name));
    layers.push_back({layer.name, std::string(layer.kind.type().name), layer.inputs,
                      without_batch(output), parameters[layer.name], flops[layer.name],
                      output.bytes()});
  }
  return layers;
}

NetworkSummary without_memory(const ModelSpec& spec, Observer& observer) {
  const ForwardGraph forward = spec.forward(1, Mode::training);
  for (const std::string& warning : forward.warnings) observer.warning(warning);
  NetworkSummary summary{.network = spec.network->name,
                         .input_shape = without_batch(forward.graph.type(forward.pixels)),
                         .layers = summarize_layers(spec, forward)};
  for (const LayerSummary& layer : summary.layers) {
    summary.parameters += layer.parameters;
    summary.flops += layer.flops;
  }
  return summary;
}

std::int64_t planned_bytes(const Graph& graph, Device& device) {
  return State::bytes_for(graph) + Program(graph, device.backend()).arena_bytes();
}

}  // namespace

NetworkSummary summarize(const SummaryOptions& options, Observer& observer) {
  check_batch_size(options.batch_size);
  if (options.num_classes && (*options.num_classes < 1 || *options.num_classes > kMostClasses)) {
    reject("--num-classes is {}; give 1 to {}", *options.num_classes, kMostClasses);
  }
  Device device({.device = "cpu"}, observer);
  const BenchData data = open_bench_data(options.data, device.context());
  ModelSpec spec = model_to_measure(options.model, options.img_size, data, observer).spec;
  if (data.real()) spec.classes = data.classes;
  if (options.num_classes) spec.classes = numbered_classes(*options.num_classes);

  NetworkSummary summary = without_memory(spec, observer);
  summary.batch_size = options.batch_size;
  StepSettings settings;
  settings.optimizer.method = Optimize::Method::adamw;
  summary.training_bytes = planned_bytes(
      build_step_graph(spec, options.batch_size, settings, device.target()).forward.graph, device);
  summary.inference_bytes =
      planned_bytes(build_inference_graph(spec, options.batch_size, device.target()).graph, device);
  return summary;
}

std::vector<BuiltInNetwork> list_networks() {
  Observer quiet;
  std::vector<BuiltInNetwork> all;
  for (const ArchitecturePtr& network : built_in_networks()) {
    const NetworkSummary summary =
        without_memory(model_to_measure(network->name, "", {}, quiet).spec, quiet);
    all.push_back({network->name, network->pretrained, network->licence, summary.input_shape,
                   summary.parameters, summary.flops});
  }
  return all;
}

}  // namespace flatout
