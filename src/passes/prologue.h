#pragma once

#include "passes/rewriter.h"

namespace flatout::inline passes {

// Does away with each batch norm's result that only convolutions and their gradients read. They
// normalise its input as they go, so that result is neither written nor kept. Run it after fuse.
void normalise_in_consumers(Graph& graph, const SupportQuery& supported);

}  // namespace flatout::inline passes
