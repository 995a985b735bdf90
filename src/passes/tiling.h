#pragma once

#include "graph/graph.h"

namespace flatout::inline passes {

// Takes a few samples at a time through an inference graph's first layers, whose feature maps are
// large and whose weights are small, so that the maps stay in a cache of `cache_bytes`.
void tile_first_layers(Graph& graph, ValueId pixels, std::int64_t cache_bytes);

}  // namespace flatout::inline passes
