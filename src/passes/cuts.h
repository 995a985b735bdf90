#pragma once

#include <vector>

#include "graph/graph.h"

namespace flatout::inline passes {

// Whether each value is a batch of feature maps, as opposed to weights, sums or scores.
std::vector<bool> feature_maps(const Graph& graph);

// A place in the order of nodes that only one feature map crosses.
struct Cut {
  int next_node;
  ValueId value;
};

// Those among the first `nodes`. What later nodes read does not count.
std::vector<Cut> find_cuts(const Graph& graph, int nodes);

}  // namespace flatout::inline passes
