#pragma once

#include "graph/graph.h"
#include "passes/rewriter.h"

namespace flatout {

// Pools before ReLU rather than after. The result is the same, but the backward pass then keeps
// only the pooled tensor. Run it before autodiff.
void pool_before_relu(Graph& graph, const SupportQuery& supported);

// Folds each batch norm that uses running statistics into the convolution before it. The folding
// becomes the prepare phase, so the weights in state stay as they are.
void fold_batch_norms(Graph& graph, const SupportQuery& supported);

// Merges memory-bound nodes into their neighbours, forward and backward.
void fuse(Graph& graph, const SupportQuery& supported);

}  // namespace flatout
