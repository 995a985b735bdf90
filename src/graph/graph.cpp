#include "graph/graph.h"

#include <algorithm>

#include "base/error.h"

namespace flatout::inline graph {

void Node::set_input(std::size_t position, ValueId value) {
  if (position >= inputs.size()) inputs.resize(position + 1, kNoValue);
  inputs[position] = value;
}

ValueId Graph::declare(std::string name, TensorType type, Storage storage) {
  values.push_back({std::move(name), std::move(type), storage});
  return static_cast<ValueId>(values.size()) - 1;
}

Signature Graph::signature(const Node& node) const {
  std::vector<std::optional<TensorType>> types(node.inputs.size());
  for (std::size_t position = 0; position < types.size(); ++position) {
    if (node.inputs[position] != kNoValue) types[position] = type(node.inputs[position]);
  }
  Signature result{*node.op, Operands(std::move(types)), {}};
  try {
    result.outputs = node.op->infer(result.inputs);
  } catch (const InputError& error) {
    reject("{} \"{}\": {}", node.op->name(), node.name, error.what());
  }
  return result;
}

void Graph::complete_outputs(Node& node) {
  const std::vector<TensorType> types = signature(node).outputs;
  for (std::size_t position = node.outputs.size(); position < types.size(); ++position) {
    node.outputs.push_back(declare(node.name, types[position], Storage::temporary));
  }
}

std::vector<ValueId> Graph::append(Node node) {
  complete_outputs(node);
  return nodes.emplace_back(std::move(node)).outputs;
}

std::vector<std::int64_t> rows_per_sample(const Graph& graph) {
  std::vector<std::int64_t> rows(graph.values.size());
  const auto mark = [&](ValueId value) {
    const Shape& shape = graph.type(value).shape;
    if (shape.size() < 2) return;
    rows[value] = graph.samples > 0 ? std::max<std::int64_t>(1, shape[0] / graph.samples) : 1;
  };
  for (ValueId value = 0; value < std::ssize(rows); ++value) {
    if (graph.values[value].storage == Storage::input) mark(value);
  }
  for (const Node& node : graph.nodes) {
    const bool reads_batch = std::ranges::any_of(
        node.inputs, [&](ValueId input) { return input != kNoValue && rows[input] > 0; });
    if (reads_batch && node.op->works_row_by_row()) std::ranges::for_each(node.outputs, mark);
  }
  return rows;
}

}  // namespace flatout::inline graph
