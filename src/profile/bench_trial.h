#pragma once

#include "flatout/bench.h"
#include "profile/bench_input.h"

namespace flatout::inline profile {

// One round of one combination: `options` list nothing, and have a batch size.
BenchResult run_trial(const BenchOptions& options, bool plain_loader, const BenchData& data,
                      Observer& observer);

}  // namespace flatout::inline profile
