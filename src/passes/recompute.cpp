#include "passes/recompute.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "ops/conv.h"
#include "passes/cuts.h"
#include "passes/rewriter.h"

namespace flatout::inline passes {
namespace {

struct Level {
  double share;  // of the feature maps' bytes, in the stretch that is recomputed
  int segments;  // that the whole network would be cut into
};
constexpr std::array<Level, kMostRecomputation> kLevels{
    {{0.3, 24}, {0.6, 24}, {0.8, 24}, {1, 24}, {1, 10}, {1, 5}}};

// Each feature map that is not kept, with the node that makes it.
std::map<ValueId, Node> choose_dropped(const Graph& graph, int forward_nodes, const Level& level) {
  const std::vector<bool> maps = feature_maps(graph);
  const auto is_droppable = [&](ValueId value) {
    return maps[value] && graph.values[value].storage == Storage::temporary;
  };
  std::vector<double> bytes_before{0};
  for (int index = 0; index < forward_nodes; ++index) {
    double bytes = bytes_before.back();
    for (const ValueId output : graph.nodes[index].outputs) {
      if (is_droppable(output)) bytes += static_cast<double>(graph.type(output).bytes());
    }
    bytes_before.push_back(bytes);
  }
  const double total = bytes_before.back();
  std::map<ValueId, Node> dropped;
  int start = 0;
  for (const Cut& cut : find_cuts(graph, forward_nodes)) {
    if (bytes_before[start] >= level.share * total) break;
    // A segment should drop well more than the map that it keeps.
    const double least =
        std::max(total / level.segments, 2.5 * static_cast<double>(graph.type(cut.value).bytes()));
    if (bytes_before[cut.next_node] - bytes_before[start] < least) continue;
    for (; start < cut.next_node; ++start) {
      for (const ValueId output : graph.nodes[start].outputs) {
        if (is_droppable(output) && output != cut.value) dropped[output] = graph.nodes[start];
      }
    }
  }
  return dropped;
}

class Recomputer {
 public:
  Recomputer(Graph& graph, std::map<ValueId, Node> dropped)
      : graph_(graph), dropped_(std::move(dropped)) {}

  // Appends the node, after whatever makes its dropped inputs anew.
  void add(Node node) {
    for (ValueId& input : node.inputs) {
      if (!dropped_.contains(input)) continue;
      if (!copies_.contains(input)) add_copy_of(dropped_.at(input));
      input = copies_.at(input);
    }
    graph_.nodes.push_back(std::move(node));
  }

 private:
  void add_copy_of(Node node) {
    if (node.as<Conv>() != nullptr) {
      node = with_changed_op<Conv>(node, [](Conv& op) { op.moments = false; });
      node.outputs.resize(1);
    }
    for (ValueId& output : node.outputs) {
      const Value value = graph_.values[output];
      const ValueId copy = graph_.declare(value.name, value.type, Storage::temporary);
      copies_[std::exchange(output, copy)] = copy;
    }
    add(std::move(node));
  }

  Graph& graph_;
  std::map<ValueId, Node> dropped_;
  std::map<ValueId, ValueId> copies_;
};

}  // namespace

void recompute(Graph& graph, int level) {
  if (level == 0) return;
  const auto loss =
      std::ranges::find_if(graph.nodes, [](const Node& node) { return node.op->is_loss(); });
  Recomputer recomputer(graph, choose_dropped(graph, static_cast<int>(loss - graph.nodes.begin()),
                                              kLevels.at(level - 1)));
  std::vector<Node> backward(loss, graph.nodes.end());
  graph.nodes.erase(loss, graph.nodes.end());
  for (Node& node : backward) recomputer.add(std::move(node));
}

}  // namespace flatout::inline passes
