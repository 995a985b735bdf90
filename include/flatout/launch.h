#pragma once

#include <functional>
#include <optional>

#include "flatout/train.h"

// For a program that starts its own ranks on one host, as `flatout train --ranks` does.
namespace flatout {

// How many processes the options ask for. These throw InputError for what all ranks would refuse.
int ranks_for(const ComputeOptions& compute, const RankOptions& ranks);
int ranks_for_training(const TrainOptions& options);

// Whether this process was started as one of several, by fork_ranks, mpirun or srun.
bool started_as_a_rank();
// From 0. It is known before and after the job is joined.
int own_rank();

// Forks this process, which must have one thread, into `ranks` processes. In each of them it
// returns nothing. Here it returns their exit status, once all are done or one has failed. When
// `stop_requested` gives true, they are sent SIGUSR1, on which they should save and stop.
std::optional<int> fork_ranks(int ranks, const std::function<bool()>& stop_requested);

// Leaves the job, if it was joined, once every rank has got as far. A rank that fails just exits.
void leave_job();

}  // namespace flatout
