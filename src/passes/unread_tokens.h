#pragma once

#include "graph/graph.h"

namespace flatout::inline passes {

// Where only some tokens are read, as the class token is at the end of a transformer, the layers
// since the last attention work on those alone. Run it on a forward graph, before fusion.
void drop_unread_tokens(Graph& graph);

}  // namespace flatout::inline passes
