#pragma once

#include <vector>

#include "graph/graph.h"

namespace flatout::inline passes {

// Makes a forward graph compute in a 16-bit `dtype`. Weights stay fp32 in state and are cast for
// use: in the prepare phase unless they are `trained`. Per-channel tensors, the losses and the
// graph's outputs stay fp32. Run it before autodiff, which then gives fp32 gradients.
void lower_precision(Graph& graph, DType dtype, const std::vector<ValueId>& trained = {});

}  // namespace flatout::inline passes
