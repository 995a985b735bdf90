#pragma once

#include "train/run_plan.h"

namespace flatout::inline training {

// Each rank reads its own host's files. Throws InputError on those whose settings, starting weights
// or images are not the leader's.
void require_same_run(const RunPlan& plan, Group& group);

}  // namespace flatout::inline training
