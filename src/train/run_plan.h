#pragma once

#include <optional>

#include "engine/compiled_step.h"
#include "flatout/train.h"
#include "options/rate_schedule.h"
#include "run/checkpoint.h"
#include "train/run_inputs.h"
#include "train/stages.h"

namespace flatout::inline training {

// What a caller may settle in the options' stead.
struct RunSetup {
  StagePlanner plan_stages;
  std::optional<RunInputs> inputs;
  std::optional<Model> start;  // of a new run
  std::optional<std::int64_t>
      host_bytes;  // that of a StepRequest, in place of what is resident now
};

// A run with every choice made and its step compiled. It has written and allocated nothing.
class RunPlan : public RunInputs {
 public:
  RunPlan(TrainOptions asked, std::optional<Checkpoint> checkpoint, Observer& observer,
          RunSetup setup = {});

  // Whether `step` is compiled for that stage.
  bool is_compiled_for(const TrainingStage& stage) const;
  // Replaces `step` by one for that stage, with the same batch size.
  void compile_for(const TrainingStage& stage);

  TrainOptions options;  // with nothing left open
  bool from_checkpoint;
  Device device;
  ModelSpec spec;
  Snapshot start;
  RunState state;
  RateSchedule schedule;
  std::vector<TrainingStage> stages;
  std::optional<CompiledStep> step;  // for the stage that the run is in
  LoaderOptions train_loading;
  LoaderOptions validation_loading;

 private:
  void start_anew(std::optional<Model> given);
  void compile(const StepSettings& settings, std::int64_t host_bytes);
  void plan_loading();
};

}  // namespace flatout::inline training
