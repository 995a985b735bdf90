#pragma once

#include "data/content.h"
#include "data/samples.h"

namespace flatout::inline data {

// Moves about `share` of data.train to data.validation, and fills in data.split.
void hold_out(TrainingData& data, double share, const TrainingDataRequest& request,
              Context context);

// `part` without the samples whose group also has some in `train`.
Samples without_groups_of(const Samples& train, const Samples& part);

// Divides data again that hold_out has divided, keeping `copies` together, which count in the
// source. False if that changes nothing.
bool hold_out_anew(TrainingData& data, const TrainingDataRequest& request,
                   std::vector<CopyOf> copies, ThreadPool& pool);

}  // namespace flatout::inline data
