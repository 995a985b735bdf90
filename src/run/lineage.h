#pragma once

#include <optional>

#include "data/samples.h"
#include "data/training_record.h"
#include "flatout/train.h"

// Finds the record of the images that a model was trained on, in the model's run folder.

namespace flatout::inline run {

// `model` is a name for open_model. Unset if there is no record.
std::optional<TrainingRecord> record_of_model(const std::string& model, Context context);

// The record of the model which a new run starts from, if any.
std::optional<TrainingRecord> record_of_start(const TrainOptions& options, Context context);

// The record of the run in options.out, which goes on with `data`.
TrainingRecord record_to_resume(const TrainOptions& options, const TrainingData& data,
                                Context context);

}  // namespace flatout::inline run
