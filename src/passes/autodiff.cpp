#include "passes/autodiff.h"

#include <algorithm>

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/elementwise.h"

namespace flatout::inline passes {
namespace {

bool reads_any(const Node& node, const std::vector<bool>& values) {
  return std::ranges::any_of(node.inputs,
                             [&](ValueId input) { return input != kNoValue && values[input]; });
}

std::vector<bool> dependents_of(const Graph& graph, const std::vector<ValueId>& variables) {
  std::vector<bool> depends(graph.values.size());
  for (const ValueId variable : variables) depends[variable] = true;
  for (const Node& node : graph.nodes) {
    if (!reads_any(node, depends)) continue;
    for (const ValueId output : node.outputs) depends[output] = true;
  }
  return depends;
}

}  // namespace

std::vector<ValueId> differentiate(Graph& graph, ValueId result,
                                   const std::vector<ValueId>& variables, ValueId seed,
                                   const std::vector<ValueId>& other_losses) {
  const std::vector<bool> wanted = dependents_of(graph, variables);
  std::vector<ValueId> gradients(graph.values.size(), kNoValue);
  gradients[result] = seed;

  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const Node node = graph.nodes[index];  // a copy, because the list grows
    const ValueId output = node.outputs.at(0);
    for (std::size_t position = 1; position < node.outputs.size(); ++position) {
      if (gradients[node.outputs[position]] == kNoValue) continue;
      fail("the loss depends on output {} of {} \"{}\", but gradient rules follow only the first",
           position, node.op->name(), node.name);
    }
    const bool starts = output == result || std::ranges::count(other_losses, output) > 0;
    if (!reads_any(node, wanted) || (!starts && gradients[output] == kNoValue)) continue;
    Derivation derivation(graph, node, wanted, gradients);
    node.op->differentiate(derivation);
    for (const auto& [value, share] : derivation.shares()) {
      ValueId& total = gradients[value];
      total = total == kNoValue ? share : graph.add(Add(), node.name, {share, total})[0];
    }
  }

  std::vector<ValueId> found;
  for (const ValueId variable : variables) {
    if (gradients[variable] == kNoValue) {
      fail("\"{}\" has no effect on the loss", graph.values[variable].name);
    }
    found.push_back(gradients[variable]);
  }
  return found;
}

}  // namespace flatout::inline passes
