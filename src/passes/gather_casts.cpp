#include "passes/gather_casts.h"

#include <algorithm>
#include <utility>

#include "ops/cast_many.h"
#include "ops/elementwise.h"

namespace flatout::inline passes {
namespace {

bool can_join(const Graph& graph, const Node& first, const Node& node) {
  return node.as<Cast>() != nullptr && node.phase == first.phase &&
         node.as<Cast>()->dtype == first.as<Cast>()->dtype &&
         graph.type(node.inputs[0]).dtype == graph.type(first.inputs[0]).dtype;
}

bool reads_any(const Node& node, const std::vector<Node>& casts) {
  return std::ranges::any_of(casts, [&](const Node& cast) {
    return std::ranges::count(node.inputs, cast.outputs[0]) > 0;
  });
}

Node joined(const std::vector<Node>& casts) {
  if (casts.size() == 1) return casts[0];
  Node node{
      std::make_shared<CastMany>(casts[0].as<Cast>()->dtype), "casts", {}, {}, casts[0].phase};
  for (const Node& cast : casts) {
    node.inputs.push_back(cast.inputs[0]);
    node.outputs.push_back(cast.outputs[0]);
  }
  return node;
}

}  // namespace

void gather_casts(Graph& graph, const SupportQuery& supported) {
  const CastMany probe(DType::bf16);
  const Operands operand({TensorType{DType::f32, {1}}});
  if (!supported({probe, operand, probe.infer(operand)})) return;

  const auto step = std::ranges::find(graph.nodes, Phase::compute, &Node::phase);
  std::stable_partition(step, graph.nodes.end(), [&](const Node& node) {
    return node.phase == Phase::compute && node.as<Cast>() != nullptr &&
           graph.values[node.inputs[0]].storage == Storage::state;
  });
  std::vector<Node> waiting;
  const auto flush = [&] {
    if (!waiting.empty()) graph.nodes.push_back(joined(std::exchange(waiting, {})));
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    // The other phases run seldom, or change the state that a cast may read.
    const bool waits = node.as<Cast>() != nullptr && node.phase == Phase::compute;
    if (node.phase != Phase::compute || reads_any(node, waiting) ||
        (waits && !waiting.empty() && !can_join(graph, waiting[0], node))) {
      flush();
    }
    (waits ? waiting : graph.nodes).push_back(std::move(node));
  }
  flush();
}

}  // namespace flatout::inline passes
