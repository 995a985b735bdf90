#pragma once

#include "data/survey.h"
#include "data/training_record.h"
#include "flatout/train.h"
#include "run/checkpoint.h"

namespace flatout::inline training {

// A run's images, and what is known of them before any model is opened.
struct RunInputs {
  TrainingData data;
  TrainingRecord record;  // for a new run, that of the model it starts from
  ImageSurvey survey;
  bool is_inner = false;  // `data.validation` is some of another run's training images
};

// Puts the pixel rule into `options`. A run that goes on from `resumed` keeps its split and rule.
RunInputs open_run_inputs(TrainOptions& options, const Checkpoint* resumed, Context context);

}  // namespace flatout::inline training
