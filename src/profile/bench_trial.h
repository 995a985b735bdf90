#pragma once

#include "flatout/bench.h"
#include "train/bench_input.h"

namespace flatout {

// One round of one combination: `options` list nothing, and have a batch size.
BenchResult run_trial(const BenchOptions& options, bool plain_loader, const BenchData& data,
                      Observer& observer);

}  // namespace flatout
