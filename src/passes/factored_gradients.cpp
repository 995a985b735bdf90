#include "passes/factored_gradients.h"

#include <algorithm>

#include "ops/linear.h"
#include "ops/update.h"

namespace flatout::inline passes {

std::map<ValueId, GradientFactors> leave_gradients_factored(Graph& graph,
                                                            const std::vector<ValueId>& gradients,
                                                            const SupportQuery& supported) {
  // With more rows the product outweighs the memory traffic that is saved.
  constexpr std::int64_t kMostRows = 128;
  std::map<ValueId, GradientFactors> factored;
  for (const Node& node : graph.nodes) {
    if (node.as<LinearWeightGrad>() == nullptr ||
        std::ranges::count(gradients, node.outputs[0]) == 0)
      continue;
    const GradientFactors factors{node.inputs[LinearWeightGrad::kX],
                                  node.inputs[LinearWeightGrad::kDy]};
    const TensorType& x = graph.type(factors.x);
    const bool gains = x.dtype == DType::f32 && x.shape[0] <= kMostRows &&
                       4 * (x.elements() + graph.type(factors.dy).elements()) <
                           graph.type(node.outputs[0]).elements();
    const FactorSquares check;
    if (gains && supported({check, graph.signature(node).inputs, {{DType::f32, {1}}}}))
      factored[node.outputs[0]] = factors;
  }
  std::erase_if(graph.nodes, [&](const Node& node) {
    return !node.outputs.empty() && factored.contains(node.outputs[0]);
  });
  return factored;
}

}  // namespace flatout::inline passes
