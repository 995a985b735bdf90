#pragma once

#include "data/survey.h"
#include "flatout/train.h"

namespace flatout::inline training {

// Surveys a run's training images, and puts the pixel rule that it settles into `options`. A run
// that is resumed keeps the rule of its checkpoint. Rejects data that the run could not read.
ImageSurvey survey_for_run(TrainOptions& options, const TrainingData& data,
                           const PixelRule* resumed, Context context);

}  // namespace flatout::inline training
