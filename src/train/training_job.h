#pragma once

#include "run/run_folder.h"
#include "train/frozen_start.h"
#include "train/run_plan.h"

namespace flatout::inline training {

// The leader's lock on the run folder, which a resumed run takes before it reads the checkpoint.
class RunFolderLock {
 public:
  explicit RunFolderLock(const TrainOptions& options);

  std::optional<RunFolder> folder;  // the leader's alone
};

// All the parts of a run, new or resumed, set up and ready for its next step. Nothing is written
// until every option has been checked.
class TrainingJob : public RunFolderLock, public RunPlan {
 public:
  TrainingJob(const TrainOptions& asked, Observer& observer, RunSetup setup);

  // Starts the loader on an epoch, after moving on to its stage if that is another.
  void start_epoch(int epoch, std::int64_t first_batch);

  // What the step takes for a batch of the training loader.
  const Batch& step_input(const Batch& batch);
  // Of the step's weights on the validation data.
  Outcomes judge_step();
  // With several labels, gives `spec` the thresholds that suit the step's weights on some of the
  // training images.
  void choose_thresholds();
  // Of weights that were judged on the validation data. The record must be up to date.
  Headline validation_headline(Outcomes outcomes) const;
  // Frees the step and the loaders, so nothing more can be trained.
  void end_training();
  // After that, scores the best model on data.test.
  Score score_test();

  std::string run_dir;
  bool caches = false;  // later epochs may load faster than the first
  std::optional<Loader> train_loader;
  std::optional<Loader> validation_loader;

 private:
  void cache_frozen_start();
  void rescore_best();
  void load_for_thresholds();
  Outcomes judge_step_on(Loader& loader, const Samples& samples, FrozenStart::Part part,
                         const char* activity);
  // `spec` with the leader's thresholds, on every rank.
  ModelSpec spec_with(const std::vector<float>& thresholds);
  // The leader's weights on every rank, ready to classify.
  std::unique_ptr<Classifier> classifier_with(Weights weights, int batch_size);

  std::optional<FrozenStart> frozen_start_;
  int scoring_batch_size_ = 0;
  Samples for_thresholds_;
  Observer quiet_;  // the training loader names the bad files among those
  std::optional<Loader> threshold_loader_;
};

}  // namespace flatout::inline training
