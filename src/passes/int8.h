#pragma once

#include <map>
#include <set>

#include "graph/graph.h"
#include "ops/byte_grid.h"

namespace flatout::inline passes {

// Whether a node of a fused inference graph can become an Int8Conv.
bool can_be_int8(const Graph& graph, const Node& node);

// Rounds each value of `grids` for all its readers, and computes the nodes named in `layers` in
// int8. Throws InputError if one of those cannot be, or if its input has no grid.
void lower_to_int8(Graph& graph, const std::set<std::string>& layers,
                   const std::map<ValueId, ByteGrid>& grids);

}  // namespace flatout::inline passes
