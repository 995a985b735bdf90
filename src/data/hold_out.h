#pragma once

#include "data/samples.h"

namespace flatout::inline data {

// Moves about `share` of data.train to data.validation, and fills in data.split.
void hold_out(TrainingData& data, double share, const TrainingDataRequest& request,
              Context context);

// `part` without the samples whose group also has some in `train`.
Samples without_groups_of(const Samples& train, const Samples& part);

}  // namespace flatout::inline data
