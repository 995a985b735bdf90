#pragma once

#include "data/samples.h"
#include "engine/step_graph.h"
#include "flatout/train.h"

namespace flatout::inline training {

// What the options say about the compiled step, after filling in their defaults. Throws InputError.
StepSettings resolve_step_settings(TrainOptions& options, const ModelSpec& spec,
                                   const TrainingData& data);

}  // namespace flatout::inline training
