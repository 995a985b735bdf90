#pragma once

#include <string>

#include "data/samples.h"
#include "flatout/train.h"
#include "train/rate_schedule.h"
#include "train/step_graph.h"

// Checks the options of the recipe, and fills in those that the user left open. All throw
// InputError, naming the flag.

namespace flatout {

void check_options(const TrainOptions& options);
void check_batch_size(const std::optional<int>& batch_size);
Optimize::Method optimizer_named(const std::string& name);

StepRecipe resolve_recipe(TrainOptions& options, const ModelSpec& spec, const TrainingData& data);

// After the recipe, and once the batch size is set.
RateSchedule resolve_schedule(TrainOptions& options, std::int64_t samples);

}  // namespace flatout
