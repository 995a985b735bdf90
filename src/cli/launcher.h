#pragma once

#include <optional>
#include <string>

#include "base/ranks/membership.h"
#include "flatout/train.h"

namespace flatout::cli {

// How many processes the options ask for. They throw InputError for what all ranks would refuse.
int ranks_for(const ComputeOptions& compute, const RankOptions& ranks);
int ranks_for_training(const TrainOptions& options);

// Forks this process, which must have one thread, into `ranks` processes. In each of them it
// returns nothing. Here it returns their exit status, once all are done or one has failed. A signal
// to stop is passed on as one that lets them save.
std::optional<int> fork_ranks(int ranks);

// The message with the rank in front. Other ranks than the first wait a moment, because if all
// have failed alike, the first one's exit ends them.
std::string as_said_by_this_rank(const std::string& message);

}  // namespace flatout::cli
