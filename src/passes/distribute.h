#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "comm/group.h"
#include "graph/graph.h"

// Passes that make a step one rank's part of a data-parallel step. Each rank's loss gradient is
// already weighted by its share of the batch, so gradients are plainly summed.

namespace flatout::inline passes {

enum class Comm { allreduce, server, sharded, host, factors };
constexpr std::array<std::string_view, 5> kCommNames{"allreduce", "server", "sharded", "host",
                                                     "factors"};

struct RankPlan {
  int rank = 0;
  int size = 1;
  Comm comm = Comm::allreduce;
  bool compress = false;  // sums travel as bf16
  bool sync_batch_norm = false;
};

struct Gradient {
  ValueId value = kNoValue;
  bool summed = false;  // over the ranks
  Parts parts;          // if set, the value is only this rank's part, flat
};

// Makes batch norm use the whole batch, forward and backward. `moments` has each layer's mean and
// variance in turn, and `shares` is an input with each rank's share of the batch.
void synchronise_batch_norms(Graph& graph, const RankPlan& plan,
                             const std::vector<ValueId>& moments, ValueId shares);

// Replaces each value by its mean over the ranks, weighted by their shares.
void average_over_ranks(Graph& graph, const std::vector<ValueId*>& values);

// Sums gradients over the ranks. Each starts on its way as soon as it is made, beside the rest of
// the backward pass. With `only_factors`, those that go as they are wait for sum_accumulated.
void sum_during_backward(Graph& graph, const RankPlan& plan, std::vector<Gradient>& gradients,
                         bool only_factors);

// Sums the remaining gradients at the start of the update.
void sum_accumulated(Graph& graph, const RankPlan& plan, std::vector<Gradient>& gradients);

}  // namespace flatout::inline passes
