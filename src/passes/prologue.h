#pragma once

#include "passes/rewriter.h"

// These passes spare the step a feature map that is cheap to make again from one that it keeps.
// Run them after `fuse`, in this order.

namespace flatout::inline passes {

// Where every reader of a batch norm's result can normalise what it reads, the norm shrinks to its
// NormTerms. Convolutions then take on an activation function that follows such a norm.
void normalise_in_consumers(Graph& graph, const SupportQuery& supported);

// Likewise for the product of a map and a factor for each sample and channel.
void scale_in_consumers(Graph& graph, const SupportQuery& supported);

// Where a weight gradient is the only reason to keep the result of an activation function or a
// layer norm for the backward pass, that result is made again just before it.
void remake_cheap_results(Graph& graph);

}  // namespace flatout::inline passes
