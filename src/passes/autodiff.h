#pragma once

#include <vector>

#include "graph/graph.h"

namespace flatout::inline passes {

// Appends the backward pass, and returns the gradient of each of `variables`. Nothing is computed
// for values that lead to none of them.
//
// `result` is a loss, or, given `seed`, any value whose gradient `seed` is. Any `other_losses` are
// added to it. Throws if a gradient reaches any output of a node but its first.
std::vector<ValueId> differentiate(Graph& graph, ValueId result,
                                   const std::vector<ValueId>& variables, ValueId seed = kNoValue,
                                   const std::vector<ValueId>& other_losses = {});

}  // namespace flatout::inline passes
