#pragma once

#include <map>
#include <vector>

#include "graph/graph.h"
#include "passes/rewriter.h"

namespace flatout::inline passes {

struct GradientFactors {
  ValueId x;
  ValueId dy;
};

// Removes the nodes that form those of `gradients` which are far larger than their two factors, as
// a linear layer's is at a small batch. Returns the factors by gradient, for OptimizeLinear.
std::map<ValueId, GradientFactors> leave_gradients_factored(Graph& graph,
                                                            const std::vector<ValueId>& gradients,
                                                            const SupportQuery& supported);

}  // namespace flatout::inline passes
