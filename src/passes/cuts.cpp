#include "passes/cuts.h"

#include <algorithm>
#include <set>

namespace flatout::inline passes {

std::vector<bool> feature_maps(const Graph& graph) {
  const std::vector<std::int64_t> rows = rows_per_sample(graph);
  std::vector<bool> maps;
  for (ValueId value = 0; value < std::ssize(rows); ++value)
    maps.push_back(rows[value] > 0 && graph.type(value).has_positions());
  return maps;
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

}  // namespace flatout::inline passes
