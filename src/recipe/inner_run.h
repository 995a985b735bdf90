#pragma once

#include <filesystem>
#include <optional>

#include "engine/device.h"
#include "features/trial.h"
#include "train/run_plan.h"

// Gradient steps on a part of a run's training images, in a folder within the run's.
namespace flatout::inline recipe {

// Whether that folder holds a run that `outer` goes on with.
bool resumes_inner_run(const TrainOptions& outer, const std::filesystem::path& folder);

struct InnerResult : TrainResult {
  TrainingPoint all_steps;
};

// Trains on `training` and reports scores on `held_out`, but chooses nothing by them. The result's
// model has the last weights.
InnerResult train_inner_run(TrainOptions options, const std::filesystem::path& folder,
                            const RunInputs& outer, const Samples& training,
                            const Samples& held_out, std::optional<Model> start,
                            Observer& observer);

// Scores images with a model, as `flatout eval` does.
class Judge {
 public:
  Judge(const Model& model, DataOptions loading, Device& device);

  // With `augment`, the images are varied as in training. The rows are in the samples' order.
  Trial try_on(const Samples& samples, const std::optional<AugmentOptions>& augment = {});
  Outcomes outcomes_of(const Samples& samples, const char* activity,
                       std::vector<SkippedFile>& skipped);

 private:
  ModelSpec spec_;
  DataOptions loading_;
  Device& device_;
  Classifier classifier_;
};

}  // namespace flatout::inline recipe
