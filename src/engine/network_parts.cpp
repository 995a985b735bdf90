#include "engine/network_parts.h"
#include "ops/layout.h"

#include <algorithm>
#include <set>
#include <utility>

namespace flatout::inline engine {
namespace {

// Keeps the nodes that `needed` depend on. The parameters of the others stay declared.
void keep_sources_of(std::set<ValueId> needed, Graph& graph) {
  const std::vector<Node> all = std::exchange(graph.nodes, {});
  for (auto node = all.rbegin(); node != all.rend(); ++node) {
    const bool is_needed = std::ranges::any_of(node->outputs, [&](ValueId output) {
      return needed.contains(output) && graph.values[output].storage != Storage::input;
    });
    if (!is_needed) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    graph.nodes.push_back(*node);
  }
  std::ranges::reverse(graph.nodes);
}

}  // namespace

void end_after(ForwardGraph& forward, const std::string& layer) {
  forward.graph.values[forward.logits].storage = Storage::temporary;
  forward.logits = forward.outputs.at(layer);
  forward.graph.values[forward.logits].storage = Storage::output;
  keep_sources_of({forward.logits}, forward.graph);
}

void append_features(ForwardGraph& forward) {
  Graph& graph = forward.graph;
  ValueId features = features_of(forward);
  if (graph.type(features).has_positions())
    features = graph.add(Flatten(), "features", {features})[0];
  graph.values[forward.logits].storage = Storage::temporary;
  forward.logits = graph.add(Concat(), "features", {forward.logits, features})[0];
  graph.values[forward.logits].storage = Storage::output;
}

void start_after(ForwardGraph& forward, const std::string& layer) {
  forward.graph.values[forward.pixels].storage = Storage::temporary;
  forward.pixels = forward.outputs.at(layer);
  forward.graph.values[forward.pixels].storage = Storage::input;
  std::set<ValueId> results{forward.logits};
  for (const AuxiliaryLogits& branch : forward.auxiliary) results.insert(branch.logits);
  keep_sources_of(std::move(results), forward.graph);
}

}  // namespace flatout::inline engine
