#pragma once

#include "graph/graph.h"

namespace flatout::inline passes {

constexpr int kMostRecomputation = 6;

// Makes the backward pass compute some of the forward pass's feature maps again, so that they need
// not be kept. Results stay the same, bit for bit. Level 0 does nothing; higher ones cover more of
// the network, from its start, and then keep fewer maps. None costs more than one forward pass.
void recompute(Graph& graph, int level);

}  // namespace flatout::inline passes
