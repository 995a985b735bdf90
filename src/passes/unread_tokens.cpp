#include "passes/unread_tokens.h"

#include <map>
#include <set>
#include <utility>

#include "ops/shift.h"
#include "passes/cuts.h"

namespace flatout::inline passes {
namespace {

bool picks_tokens(const Graph& graph, const Node& node) {
  return node.as<Shift>() != nullptr && node.input(Shift::kTable) == kNoValue &&
         graph.type(node.outputs[0]).elements() < graph.type(node.inputs[0]).elements();
}

// The results of the nodes that work position by position, and only for the pick.
std::set<ValueId> made_only_for(const Graph& graph, std::size_t pick) {
  std::set<ValueId> made;
  std::set<ValueId> wanted_whole;
  std::set<ValueId> picked;
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const ValueId y = node.outputs[0];
    const bool narrows = picked.contains(y) && !wanted_whole.contains(y) &&
                         graph.values[y].storage == Storage::temporary &&
                         node.op->works_by_position(graph.signature(node).inputs);
    if (narrows) made.insert(y);
    (narrows || index == pick ? picked : wanted_whole)
        .insert(node.inputs.begin(), node.inputs.end());
  }
  return made;
}

void pick_early(Graph& graph, std::size_t index) {
  const std::set<ValueId> made = made_only_for(graph, index);
  if (made.empty()) return;
  const Node pick = graph.nodes[index];
  const Shape narrow = graph.type(pick.outputs[0]).shape;
  const std::vector<bool> maps = feature_maps(graph);
  std::map<ValueId, ValueId> picked;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.outputs == pick.outputs) continue;
    if (made.contains(node.outputs[0])) {
      for (ValueId& input : node.inputs) {
        if (input == kNoValue || !maps[input] || made.contains(input)) continue;
        if (!picked.contains(input))
          picked[input] = graph.add(*pick.as<Shift>(), pick.name, {input})[0];
        input = picked[input];
      }
      Shape& shape = graph.values[node.outputs[0]].type.shape;
      shape = {shape[0], narrow[1], narrow[2], shape[3]};
      if (node.outputs[0] == pick.inputs[0]) node.outputs = pick.outputs;
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace

void drop_unread_tokens(Graph& graph) {
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (picks_tokens(graph, graph.nodes[index])) pick_early(graph, index);
  }
}

}  // namespace flatout::inline passes
