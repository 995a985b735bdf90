#pragma once

#include <memory>
#include <optional>
#include <string>

#include "flatout/stopwatch.h"
#include "recipe/backbone.h"
#include "recipe/cross_validation.h"
#include "recipe/frozen_stage.h"
#include "recipe/plan.h"
#include "recipe/stage_log.h"

namespace flatout::inline recipe {

// A head on frozen features, then a larger size, then fine-tuning, each only where it may pay.
// Training images alone decide which model is kept.
class StagedRun {
 public:
  // `device` and `lock` must outlive it. `since_start` counts towards the time limit.
  StagedRun(TrainOptions options, RunFolderLock& lock, const std::optional<Checkpoint>& checkpoint,
            RunInputs inputs, Backbone backbone, Device& device, Stopwatch since_start);
  TrainResult run();

 private:
  void run_stages();
  void run_frozen_stage(Model model);
  // False if the time limit leaves the stage without the features that it needs.
  bool pass_over_training_images(FrozenStage& stage, const std::string& description);
  void run_fine_tuning(int epochs);
  // Fills `findings_`, after dividing the data anew if the split has parted near-copies.
  void find_near_copies(FrozenStage& stage);
  bool split_anew();
  void finish_report();
  int epochs_to_fine_tune();
  void announce(const std::string& description, double seconds);
  void warn_of_classes_at_chance();
  void score_test();
  // For a forward pass; 0 until one was timed.
  double seconds_for(std::int64_t images, const FrozenStage& stage) const;
  double seconds_left() const { return time_limit_ - since_start_.seconds(); }
  const Model& best_model() const { return tuned_ ? *tuned_ : best_->model; }

  TrainOptions options_;
  RunInputs inputs_;
  Backbone backbone_;
  Device& device_;
  Observer& observer_;
  Stopwatch since_start_;
  double time_limit_;
  Situation situation_;
  std::optional<Model> first_model_;
  std::optional<StageLog> log_;
  FoldedHeads folded_;
  Findings findings_;

  std::unique_ptr<FrozenStage> best_;
  std::optional<Model> tuned_;   // if it is better still
  double flops_per_second_ = 0;  // of the latest pass, with its loading; 0 until one was timed
  double images_ = 0;
  TrainResult result_{.ended = "epochs"};
};

}  // namespace flatout::inline recipe
