#pragma once

#include <string>

#include "flatout/train.h"

namespace flatout::cli {

// How many processes the options ask for. They throw InputError for what all ranks would refuse.
int ranks_for(const ComputeOptions& compute, const RankOptions& ranks);
int ranks_for_training(const TrainOptions& options);

// Runs this command line again as `ranks` processes under mpirun, and returns their exit status. A
// signal to stop is passed on as one that lets them save.
int launch_ranks(int ranks, char** argv);

// By the launcher's variables, so that it is known before and after the job is joined.
int own_rank();

// The message with the rank in front. Other ranks than the first wait a moment, because if all
// have failed alike, the first one's exit ends them.
std::string as_said_by_this_rank(const std::string& message);

}  // namespace flatout::cli
