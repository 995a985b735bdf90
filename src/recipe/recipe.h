#pragma once

#include "flatout/train.h"

namespace flatout::inline recipe {

// Trains in stages or by steps alone, as the options and the data call for. `observer` is one that
// all ranks share.
TrainResult train_by_recipe(const TrainOptions& asked, Observer& observer);

}  // namespace flatout::inline recipe
