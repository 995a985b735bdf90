#pragma once

#include "passes/rewriter.h"

namespace flatout::inline passes {

// Rewrites a first convolution that is strided and in 16 bits as one of stride 1 on blocks of
// pixels. Run it after lower_precision and before autodiff.
void block_the_stem(Graph& graph, const SupportQuery& supported);

}  // namespace flatout::inline passes
