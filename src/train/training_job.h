#pragma once

#include <optional>

#include "flatout/train.h"
#include "train/classifier.h"
#include "train/rate_schedule.h"
#include "train/run_folder.h"

namespace flatout {

// All the parts of a run, new or resumed, set up and ready for its next step. Nothing is written
// until every option has been checked.
class TrainingJob {
 public:
  TrainingJob(TrainOptions asked, Observer& observer);

  TrainOptions options;  // with nothing left open
  Device device;
  std::optional<RunFolder> folder;
  TrainingData data;
  ModelSpec spec;
  RateSchedule schedule;
  RunState state;
  std::optional<Learner> learner;
  std::optional<Classifier> classifier;
  std::optional<Loader> train_loader;
  std::optional<Loader> validation_loader;

 private:
  // Returns the size of the arena.
  std::int64_t compile(StepRecipe recipe);
  void open_loaders(const ImageSurvey& survey);
};

}  // namespace flatout
