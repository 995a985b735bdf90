#pragma once

#include <optional>
#include <string>

#include "data/samples.h"
#include "data/survey.h"
#include "flatout/train.h"
#include "models/model.h"

namespace flatout::inline training {

// The input of a network that starts from random weights.
Preprocessing preprocessing_from_data(const Architecture& network, const ImageSurvey& survey);

// The model that training starts from. Resolves the options that describe it.
Model starting_model(TrainOptions& options, const TrainingData& data, const ImageSurvey& survey,
                     Observer& observer);

// Adds to --lr-factor for a network that cannot take the usual rate, unless --lr is given.
void slow_the_backbone(const Network& layers, TrainOptions& options, Observer& observer);

// What a run by steps does with clips, where the flags leave it open.
void settle_for_clips(TrainOptions& options, Observer& observer);

}  // namespace flatout::inline training
