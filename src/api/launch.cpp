#include "flatout/launch.h"
#include "options/checks.h"
#include "options/device_name.h"
#include "run/run_folder.h"

namespace flatout {

int ranks_for(const ComputeOptions& compute, const RankOptions& ranks) {
  check_options(ranks);
  const auto cards = static_cast<int>(DeviceName(compute.device).cards.size());
  return ranks.ranks > 0 ? ranks.ranks : cards;
}

int ranks_for_training(const TrainOptions& options) {
  check_options(options);
  if (!started_as_a_rank()) check_run_destination(options);
  return ranks_for(options.compute, options.distribution);
}

}  // namespace flatout
