#pragma once

#include "passes/rewriter.h"

namespace flatout::inline passes {

// Joins a step's casts, so that they take few launches. Those of the weights come first, as one.
// The others wait until one of their results is needed. Run it on the finished graph.
void gather_casts(Graph& graph, const SupportQuery& supported);

}  // namespace flatout::inline passes
