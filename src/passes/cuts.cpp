#include "passes/cuts.h"

#include <algorithm>
#include <set>

namespace flatout {

std::vector<bool> feature_maps(const Graph& graph) {
  std::vector<bool> batched;
  for (const Value& value : graph.values) batched.push_back(value.storage == Storage::input);
  for (const Node& node : graph.nodes) {
    const bool follows = std::ranges::any_of(node.inputs, [&](ValueId input) {
      return input != kNoValue && batched[input] && graph.type(input).shape.size() > 1;
    });
    for (const ValueId output : node.outputs) batched[output] = follows;
  }
  for (ValueId value = 0; value < std::ssize(batched); ++value) {
    if (graph.type(value).shape.size() != 4) batched[value] = false;
  }
  return batched;
}

std::vector<Cut> find_cuts(const Graph& graph, int nodes) {
  const std::vector<bool> maps = feature_maps(graph);
  std::vector<int> last_reader(graph.values.size(), -1);
  for (int index = 0; index < nodes; ++index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input != kNoValue) last_reader[input] = index;
    }
  }
  std::vector<Cut> cuts;
  std::set<ValueId> live;
  for (int index = 0; index < nodes; ++index) {
    const Node& node = graph.nodes[index];
    for (const ValueId output : node.outputs) {
      if (maps[output]) live.insert(output);
    }
    std::erase_if(live, [&](ValueId value) { return last_reader[value] <= index; });
    if (live.size() == 1 && !node.outputs.empty() && live.contains(node.outputs[0]))
      cuts.push_back({index + 1, node.outputs[0]});
  }
  return cuts;
}

}  // namespace flatout
