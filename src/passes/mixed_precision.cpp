#include "passes/mixed_precision.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ops/elementwise.h"
#include "passes/rewriter.h"

namespace flatout::inline passes {
namespace {

class HalfLowering {
 public:
  HalfLowering(Graph& graph, DType dtype, const std::vector<ValueId>& trained)
      : graph_(graph), dtype_(dtype), trained_(trained) {}

  void add(Node node) {
    if (node.phase == Phase::prepare) {
      prepared_.insert(node.outputs.begin(), node.outputs.end());
      graph_.nodes.push_back(std::move(node));
      return;
    }
    if (node.as<Normalize>() != nullptr) {
      node = with_changed_op<Normalize>(node, [&](Normalize& op) { op.dtype = dtype_; });
    }
    const DType wanted = node.op->needs_fp32() ? DType::f32 : dtype_;
    for (ValueId& input : node.inputs) {
      if (input != kNoValue && follows_precision(graph_.type(input))) input = as(wanted, input);
    }
    add_retyped(std::move(node));
  }

 private:
  ValueId as(DType dtype, ValueId id) {
    const Value value = graph_.values[id];
    if (value.type.dtype == dtype) return id;
    const auto [known, fresh] = copies_.try_emplace(id);
    if (!fresh) return known->second;
    const bool constant = prepared_.contains(id) || (value.storage == Storage::state &&
                                                     std::ranges::count(trained_, id) == 0);
    return known->second = graph_.add(Cast(dtype), value.name, {id},
                                      constant ? Phase::prepare : Phase::compute)[0];
  }

  void add_retyped(Node node) {
    const std::vector<TensorType> types = graph_.signature(node).outputs;
    std::vector<Node> widenings;
    for (std::size_t position = 0; position < types.size(); ++position) {
      ValueId& output = node.outputs[position];
      if (graph_.values[output].storage == Storage::output &&
          graph_.type(output) != types[position]) {
        const ValueId narrow = graph_.declare(node.name, types[position], Storage::temporary);
        widenings.push_back({std::make_shared<Cast>(DType::f32), node.name, {narrow}, {output}});
        copies_[output] = narrow;
        output = narrow;
      }
      graph_.values[output].type = types[position];
    }
    graph_.nodes.push_back(std::move(node));
    graph_.nodes.insert(graph_.nodes.end(), widenings.begin(), widenings.end());
  }

  Graph& graph_;
  DType dtype_;
  const std::vector<ValueId>& trained_;
  std::set<ValueId> prepared_;
  std::map<ValueId, ValueId> copies_;  // in the other precision
};

}  // namespace

void lower_precision(Graph& graph, DType dtype, const std::vector<ValueId>& trained) {
  if (dtype == DType::f32) return;
  HalfLowering lowering(graph, dtype, trained);
  for (Node& node : std::exchange(graph.nodes, {})) lowering.add(std::move(node));
  std::stable_partition(graph.nodes.begin(), graph.nodes.end(),
                        [](const Node& node) { return node.phase == Phase::prepare; });
}

}  // namespace flatout::inline passes
