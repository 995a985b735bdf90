#pragma once

#include <optional>

#include "data/samples.h"
#include "data/training_record.h"
#include "flatout/train.h"

// What a model was trained on, as the run folder that it lies in has it.

namespace flatout {

// `model` is a name for open_model. Unset if there is no record.
std::optional<TrainingRecord> record_of_model(const std::string& model, Context context);

// That of the model which a new run starts from, if any.
std::optional<TrainingRecord> record_of_start(const TrainOptions& options, Context context);

// That of the run in options.out, which goes on with `data`.
TrainingRecord record_to_resume(const TrainOptions& options, const TrainingData& data,
                                Context context);

}  // namespace flatout
