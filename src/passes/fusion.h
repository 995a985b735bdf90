#pragma once

#include "graph/graph.h"
#include "passes/rewriter.h"

namespace flatout::inline passes {

// Merges batch norm and ReLU into a max pool that follows them. The result is the same, but they
// then work on, and the backward pass keeps, only the pooled tensor. Run it before autodiff.
void pool_early(Graph& graph, const SupportQuery& supported);

// Folds each layer scale, and each batch norm that uses running statistics, into the convolution
// before it, unless any of their tensors is `trained`. The folding becomes the prepare phase, so
// the weights in state stay as they are. Run it before autodiff.
void fold_batch_norms(Graph& graph, const SupportQuery& supported,
                      const std::vector<ValueId>& trained = {});

// Merges memory-bound nodes into their neighbours, forward and backward.
void fuse(Graph& graph, const SupportQuery& supported);

}  // namespace flatout::inline passes
