#include "passes/prologue.h"

#include <algorithm>
#include <map>

#include "ops/batch_norm.h"
#include "ops/conv.h"

namespace flatout::inline passes {
namespace {

// The reader, taking the norm's input and terms in place of its result.
std::optional<Node> normalising(const Node& reader, const Node& norm, ValueId terms) {
  const ValueId x = norm.inputs[BatchNorm::kX];
  const ValueId y = norm.outputs[0];
  const Clamp clamp = norm.as<BatchNorm>()->clamp;
  if (std::ranges::count(reader.inputs, y) != 1) return std::nullopt;
  const auto before = [&](auto& op) { op.before = clamp; };
  Node node = reader;
  if (reader.as<Conv>() != nullptr && reader.inputs[Conv::kX] == y) {
    node = with_changed_op<Conv>(node, before);
    node.set_input(Conv::kX, x);
    node.set_input(Conv::kTerms, terms);
  } else if (reader.as<ConvWeightGrad>() != nullptr && reader.inputs[ConvWeightGrad::kX] == y) {
    node = with_changed_op<ConvWeightGrad>(node, before);
    node.set_input(ConvWeightGrad::kX, x);
    node.set_input(ConvWeightGrad::kTerms, terms);
  } else if (reader.as<ConvDataGrad>() != nullptr && reader.input(ConvDataGrad::kGate) == y &&
             reader.input(ConvDataGrad::kNormX) == x) {
    node.set_input(ConvDataGrad::kGate, kNoValue);
    node.set_input(ConvDataGrad::kTerms, terms);
  } else {
    return std::nullopt;
  }
  return node;
}

void absorb(Graph& graph, std::size_t index, const SupportQuery& supported) {
  const Node norm = graph.nodes[index];
  Node terms{std::make_shared<NormTerms>(norm.as<BatchNorm>()->epsilon),
             norm.name,
             {norm.inputs.begin() + BatchNorm::kMean, norm.inputs.begin() + BatchNorm::kResidual}};
  graph.complete_outputs(terms);
  if (!supported(graph.signature(terms))) return;
  std::map<std::size_t, Node> changed{{index, terms}};
  for (std::size_t later = index + 1; later < graph.nodes.size(); ++later) {
    if (std::ranges::count(graph.nodes[later].inputs, norm.outputs[0]) == 0) continue;
    const std::optional<Node> node = normalising(graph.nodes[later], norm, terms.outputs[0]);
    if (!node || !supported(graph.signature(*node))) return;
    changed[later] = *node;
  }
  for (const auto& [place, node] : changed) graph.nodes[place] = node;
}

}  // namespace

void normalise_in_consumers(Graph& graph, const SupportQuery& supported) {
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.as<BatchNorm>() != nullptr && node.input(BatchNorm::kResidual) == kNoValue &&
        graph.values[node.outputs[0]].storage == Storage::temporary) {
      absorb(graph, index, supported);
    }
  }
}

}  // namespace flatout::inline passes
