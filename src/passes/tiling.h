#pragma once

#include "graph/graph.h"

namespace flatout::inline passes {

// Takes a few samples at a time through an inference graph's first layers, whose feature maps are
// large and whose weights are small, so that the maps stay in a cache of `cache_bytes`. If the
// batch has enough samples, that cache is divided among `lanes` threads, which then take tiles of
// their own and neither wait for each other nor read each other's results.
void tile_first_layers(Graph& graph, ValueId pixels, std::int64_t cache_bytes, int lanes);

}  // namespace flatout::inline passes
