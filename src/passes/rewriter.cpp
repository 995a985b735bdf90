#include "passes/rewriter.h"

#include <algorithm>

namespace flatout::inline passes {
namespace {

struct Uses {
  std::vector<int> producer;      // of each value
  std::vector<int> first_reader;  // likewise
  std::vector<int> reads;

  explicit Uses(const Graph& graph)
      : producer(graph.values.size(), kNoNode),
        first_reader(graph.values.size(), static_cast<int>(graph.nodes.size())),
        reads(graph.values.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      for (const ValueId output : graph.nodes[index].outputs) producer[output] = index;
      for (const ValueId input : graph.nodes[index].inputs) {
        if (input == kNoValue) continue;
        first_reader[input] = std::min(first_reader[input], index);
        ++reads[input];
      }
    }
  }
};

// The producer that can move down to the consumer, if there is one.
int movable_producer(const Graph& graph, const Uses& uses, int consumer, ValueId value) {
  if (value == kNoValue || uses.producer[value] == kNoNode) return kNoNode;
  const Node& producer = graph.nodes[uses.producer[value]];
  const bool unread =
      std::all_of(producer.outputs.begin(), producer.outputs.end(),
                  [&](ValueId output) { return uses.first_reader[output] >= consumer; });
  const bool linked = producer.outputs[0] == value && producer.phase == graph.nodes[consumer].phase;
  return unread && linked ? uses.producer[value] : kNoNode;
}

}  // namespace

void rewrite_links(Graph& graph, const SupportQuery& supported, const RewriteRule& rule) {
  Uses uses(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (int position = 0; position < std::ssize(graph.nodes[index].inputs); ++position) {
      const ValueId value = graph.nodes[index].inputs[position];
      const int producer = movable_producer(graph, uses, index, value);
      if (producer == kNoNode) continue;
      const bool exclusive =
          uses.reads[value] == 1 && graph.values[value].storage == Storage::temporary;
      std::vector<Node> nodes =
          rule({graph.nodes[producer], graph.nodes[index], position, exclusive});
      for (Node& node : nodes) graph.complete_outputs(node);
      const bool accepted =
          !nodes.empty() && std::all_of(nodes.begin(), nodes.end(), [&](const Node& node) {
            return supported(graph.signature(node));
          });
      if (accepted) {
        graph.nodes.insert(graph.nodes.erase(graph.nodes.begin() + index), nodes.begin(),
                           nodes.end());
        graph.nodes.erase(graph.nodes.begin() + producer);
        index += static_cast<int>(nodes.size()) - 2;
      }
      if (!nodes.empty()) uses = Uses(graph);
      if (accepted) break;
    }
  }
}

}  // namespace flatout::inline passes
