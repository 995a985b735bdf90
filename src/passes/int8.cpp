#include "passes/int8.h"

#include <utility>

#include "base/error.h"
#include "ops/conv.h"
#include "ops/int8.h"
#include "ops/linear.h"
#include "ops/pool.h"
#include "ops/unary.h"

namespace flatout::inline passes {
namespace {

class Int8Lowering {
 public:
  Int8Lowering(Graph& graph, const std::map<ValueId, ByteGrid>& grids)
      : graph_(graph), grids_(grids) {}

  void add_in_int8(const Node& node) {
    const ValueId x = node.inputs[Conv::kX];
    if (!can_be_int8(graph_, node) || !bytes_.contains(x))
      reject("layer \"{}\" cannot run in int8", node.name);
    const auto* conv = node.as<Conv>();
    Int8Conv op(conv != nullptr ? std::optional(conv->window) : std::nullopt, grids_.at(x));
    op.clamp = conv != nullptr ? conv->clamp : node.as<Linear>()->clamp;
    std::vector<ValueId> inputs = node.inputs;
    inputs[Int8Conv::kX] = bytes_.at(x);
    if (const ValueId residual = node.input(Conv::kResidual); bytes_.contains(residual)) {
      op.residual = grids_.at(residual);
      inputs[Int8Conv::kResidual] = bytes_.at(residual);
    }
    const ValueId y = node.outputs[0];
    if (conv != nullptr && conv->function) {
      add({std::make_shared<Unary>(*conv->function),
           node.name,
           graph_.add(op, node.name, inputs),
           {y}});
      return;
    }
    if (!grids_.contains(y)) {
      graph_.nodes.push_back({std::make_shared<Int8Conv>(op), node.name, inputs, {y}});
      return;
    }
    op.y = grids_.at(y);
    bytes_[y] = graph_.add(op, node.name, inputs)[0];
  }

  void add(Node node) {
    const ValueId y = node.outputs[0];
    if (const auto* pool = node.as<MaxPool>(); pool != nullptr && keeps_its_grid(node)) {
      bytes_[y] = graph_.add(ByteMaxPool(pool->window), node.name, {bytes_.at(node.inputs[0])})[0];
      return;
    }
    for (ValueId& input : node.inputs) input = in_fp32(input);
    graph_.nodes.push_back(node);
    if (grids_.contains(y)) bytes_[y] = graph_.add(Quantize(grids_.at(y)), node.name, {y})[0];
  }

 private:
  bool keeps_its_grid(const Node& node) const {
    return bytes_.contains(node.inputs[0]) && grids_.contains(node.outputs[0]) &&
           grids_.at(node.inputs[0]) == grids_.at(node.outputs[0]);
  }

  ValueId in_fp32(ValueId value) {
    if (!bytes_.contains(value)) return value;
    const auto [known, fresh] = widened_.try_emplace(value);
    if (fresh) {
      known->second = graph_.add(Dequantize(grids_.at(value)), graph_.values[value].name,
                                 {bytes_.at(value)})[0];
    }
    return known->second;
  }

  Graph& graph_;
  const std::map<ValueId, ByteGrid>& grids_;
  std::map<ValueId, ValueId> bytes_;
  std::map<ValueId, ValueId> widened_;
};

}  // namespace

bool can_be_int8(const Graph& graph, const Node& node) {
  const auto* conv = node.as<Conv>();
  const bool is_product = conv != nullptr ? conv->groups == 1 : node.as<Linear>() != nullptr;
  return is_product &&
         graph.type(node.inputs[Conv::kWeight]).sample_elements() <= Int8Conv::kLongest;
}

void lower_to_int8(Graph& graph, const std::set<std::string>& layers,
                   const std::map<ValueId, ByteGrid>& grids) {
  Int8Lowering lowering(graph, grids);
  for (const Node& node : std::exchange(graph.nodes, {})) {
    layers.contains(node.name) ? lowering.add_in_int8(node) : lowering.add(node);
  }
}

}  // namespace flatout::inline passes
