#pragma once

#include <optional>

#include "base/stopwatch.h"
#include "data/samples.h"
#include "flatout/train.h"
#include "train/classifier.h"
#include "train/learner.h"
#include "train/rate_schedule.h"
#include "train/run_folder.h"

namespace flatout {

// One training run: its set-up, then its epochs.
class Trainer {
 public:
  Trainer(TrainOptions options, Observer& observer);
  TrainResult run();

 private:
  void compile();
  void open_loaders(const ImageSurvey& survey);
  EpochMetrics train_epoch(int epoch);
  void check_divergence(const Totals& totals, std::int64_t limit) const;
  void validate(EpochMetrics& metrics);
  void save(const EpochMetrics& metrics);

  TrainOptions options_;
  Observer& observer_;
  Device device_;
  TrainingData data_;
  Model model_;
  std::optional<Learner> learner_;
  std::optional<Classifier> classifier_;
  std::optional<Loader> train_loader_;
  std::optional<Loader> validation_loader_;
  std::optional<RunFolder> folder_;
  RateSchedule schedule_;

  Stopwatch since_start_;
  std::int64_t steps_ = 0;
  double images_ = 0;
  double training_seconds_ = 0;
  std::optional<double> best_top1_;
};

}  // namespace flatout
