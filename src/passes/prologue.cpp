#include "passes/prologue.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ops/batch_norm.h"
#include "ops/conv.h"
#include "ops/layer_norm.h"
#include "ops/scale.h"
#include "ops/unary.h"

namespace flatout::inline passes {
namespace {

// A reader of some value that does the work of the value's node itself, if it can.
using Takeover = std::function<std::optional<Node>(const Node& reader)>;

// Changes all the readers of the node's result, or none.
bool hand_to_readers(Graph& graph, std::size_t index, const SupportQuery& supported,
                     const Takeover& take_over) {
  const ValueId y = graph.nodes[index].outputs[0];
  if (graph.values[y].storage != Storage::temporary) return false;
  std::map<std::size_t, Node> changed;
  for (std::size_t later = index + 1; later < graph.nodes.size(); ++later) {
    const auto reads = std::ranges::count(graph.nodes[later].inputs, y);
    if (reads == 0) continue;
    const std::optional<Node> node = reads == 1 ? take_over(graph.nodes[later]) : std::nullopt;
    if (!node || !supported(graph.signature(*node))) return false;
    changed[later] = *node;
  }
  for (const auto& [place, node] : changed) graph.nodes[place] = node;
  return true;
}

struct Prologue {
  ValueId terms = kNoValue;
  Clamp clamp = Clamp::none;
  FusedFunction function;
  ValueId factors = kNoValue;
};

template <class OpType>
std::optional<Node> with_prologue_as(const Node& reader, const Node& source,
                                     const Prologue& prologue) {
  if (reader.as<OpType>() == nullptr || reader.inputs[OpType::kX] != source.outputs[0] ||
      reader.inputs.size() > OpType::kTerms) {
    return std::nullopt;
  }
  Node node = with_changed_op<OpType>(reader, [&](OpType& op) {
    op.before = prologue.clamp;
    op.function_before = prologue.function;
  });
  node.set_input(OpType::kX, source.inputs[0]);
  node.set_input(OpType::kTerms, prologue.terms);
  if (prologue.factors != kNoValue) node.set_input(OpType::kFactors, prologue.factors);
  return node;
}

// A convolution or its weight gradient, reading the first input of `source` in place of its result.
std::optional<Node> with_prologue(const Node& reader, const Node& source,
                                  const Prologue& prologue) {
  return reader.as<Conv>() != nullptr ? with_prologue_as<Conv>(reader, source, prologue)
                                      : with_prologue_as<ConvWeightGrad>(reader, source, prologue);
}

std::optional<Node> normalising(const Node& reader, const Node& norm, ValueId terms) {
  using NormSums = BatchNormParameterGrad;
  const ValueId x = norm.inputs[BatchNorm::kX];
  const ValueId y = norm.outputs[0];
  const Clamp clamp = norm.as<BatchNorm>()->clamp;
  Node node = reader;
  if (reader.as<Unary>() != nullptr && clamp == Clamp::none && reader.inputs.size() == 1) {
    node.inputs = {x, terms};
  } else if (reader.as<ConvDataGrad>() != nullptr && reader.input(ConvDataGrad::kGate) == y &&
             reader.input(ConvDataGrad::kNormX) == x) {
    node.set_input(ConvDataGrad::kGate, kNoValue);
    node.set_input(ConvDataGrad::kTerms, terms);
  } else if (reader.as<NormSums>() != nullptr && reader.input(NormSums::kGate) == y &&
             reader.inputs[NormSums::kX] == x) {
    node.set_input(NormSums::kGate, kNoValue);
    node.set_input(NormSums::kTerms, terms);
  } else {
    return with_prologue(reader, norm, {terms, clamp});
  }
  return node;
}

void absorb_norm(Graph& graph, std::size_t index, const SupportQuery& supported) {
  const Node norm = graph.nodes[index];
  Node terms{std::make_shared<NormTerms>(norm.as<BatchNorm>()->epsilon),
             norm.name,
             {norm.inputs.begin() + BatchNorm::kMean, norm.inputs.begin() + BatchNorm::kResidual}};
  if (!supported(graph.signature(terms))) return;
  graph.complete_outputs(terms);
  const auto take_over = [&](const Node& reader) {
    return normalising(reader, norm, terms.outputs[0]);
  };
  if (hand_to_readers(graph, index, supported, take_over)) graph.nodes[index] = terms;
}

// Removes each node for which `prologue_of` has a prologue that all its readers take.
void absorb_each(Graph& graph, const SupportQuery& supported,
                 const std::function<std::optional<Prologue>(const Node&)>& prologue_of) {
  for (std::ptrdiff_t index = std::ssize(graph.nodes); index-- > 0;) {
    const Node source = graph.nodes[index];
    const std::optional<Prologue> prologue = prologue_of(source);
    const auto take_over = [&](const Node& reader) {
      return with_prologue(reader, source, *prologue);
    };
    if (prologue && hand_to_readers(graph, index, supported, take_over))
      graph.nodes.erase(graph.nodes.begin() + index);
  }
}

}  // namespace

void normalise_in_consumers(Graph& graph, const SupportQuery& supported) {
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.as<BatchNorm>() != nullptr && node.input(BatchNorm::kResidual) == kNoValue)
      absorb_norm(graph, index, supported);
  }
  absorb_each(graph, supported, [](const Node& node) -> std::optional<Prologue> {
    if (node.as<Unary>() == nullptr || node.input(Unary::kTerms) == kNoValue) return std::nullopt;
    return Prologue{.terms = node.inputs[Unary::kTerms], .function = node.as<Unary>()->function};
  });
}

void scale_in_consumers(Graph& graph, const SupportQuery& supported) {
  absorb_each(graph, supported, [&](const Node& node) -> std::optional<Prologue> {
    if (node.as<Scale>() == nullptr || node.inputs.size() > Scale::kResidual ||
        !Scale::is_per_sample(graph.signature(node).inputs)) {
      return std::nullopt;
    }
    return Prologue{.factors = node.inputs[Scale::kFactor]};
  });
}

void remake_cheap_results(Graph& graph) {
  std::map<ValueId, Node> cheap;
  std::map<ValueId, int> reads;
  for (const Node& node : graph.nodes) {
    if (node.as<Unary>() != nullptr || node.as<LayerNorm>() != nullptr)
      cheap[node.outputs[0]] = node;
    for (const ValueId input : node.inputs) ++reads[input];
  }
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto source = node.as<ConvWeightGrad>() != nullptr
                            ? cheap.find(node.inputs[ConvWeightGrad::kX])
                            : cheap.end();
    // The other reader of the result is the convolution itself. Another reader of its input is the
    // source's own gradient, which is absent after frozen layers.
    if (source != cheap.end() && reads[source->first] == 2 && reads[source->second.inputs[0]] > 1) {
      Node again = source->second;
      again.outputs.clear();
      graph.complete_outputs(again);
      node.inputs[ConvWeightGrad::kX] = again.outputs[0];
      graph.nodes.push_back(again);
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace flatout::inline passes
