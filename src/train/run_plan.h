#pragma once

#include <optional>

#include "data/training_record.h"
#include "flatout/train.h"
#include "train/checkpoint.h"
#include "train/compiled_step.h"
#include "train/rate_schedule.h"

namespace flatout {

// A run with every choice made and its step compiled. It has written and allocated nothing.
class RunPlan {
 public:
  RunPlan(TrainOptions asked, std::optional<Checkpoint> checkpoint, Observer& observer);

  TrainOptions options;  // with nothing left open
  bool from_checkpoint;
  Device device;
  TrainingData data;
  TrainingRecord record;  // for a new run, that of the model it starts from
  ImageSurvey survey;
  ModelSpec spec;
  Snapshot start;
  RunState state;
  RateSchedule schedule;
  std::optional<CompiledStep> step;
  LoaderOptions train_loading;
  LoaderOptions validation_loading;

 private:
  void open_data(const RunState* resumed);
  void compile(const StepRecipe& recipe, std::int64_t host_bytes);
  void plan_loading();
};

}  // namespace flatout
