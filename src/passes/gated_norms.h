#pragma once

#include "passes/rewriter.h"

namespace flatout::inline passes {

// Moves fewer bytes around each batch norm that ends in a clamp, with the ops of
// ops/gated_norm.h. Run it on the finished graph, as no other pass knows those ops.
void gate_norms_by_bits(Graph& graph, const SupportQuery& supported);

}  // namespace flatout::inline passes
