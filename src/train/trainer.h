#pragma once

#include "flatout/stopwatch.h"
#include "report/trace.h"
#include "run/record_keeper.h"
#include "run/run_display.h"
#include "train/training_job.h"

namespace flatout::inline training {

// The training loop. What it does next follows from the RunState alone, so a resumed run does what
// an unbroken one would. It validates and saves after each epoch, or by --val-every.
class Trainer {
 public:
  Trainer(TrainOptions options, Observer& observer, RunSetup setup = {});
  TrainResult run();
  // After `run`, calibrates the best model, and adds its score on the test data if there is any.
  void finish(TrainResult& result);
  const RunPlan& plan() const { return job_; }

 private:
  void announce();
  void score_test(TrainResult& result);
  // Returns why it ended.
  std::string loop();
  void step();
  void show_progress(std::int64_t done_in_batch);
  std::optional<double> seconds_left(std::int64_t done_in_batch) const;
  void add_point();
  void validate_and_save(bool last);
  Headline validate();
  bool note_validation(const Headline& headline, bool scheduled);
  bool is_history_light();
  void read_totals();
  void take_totals(const Totals& totals);
  void gather_skipped();
  enum class Saving : std::uint8_t { checkpoint, best_model };
  void save(Saving what = Saving::checkpoint);
  void refresh_display(const std::string& status, bool running);
  void watch_speed();
  [[noreturn]] void diverged(const std::string& sign) const;

  bool passed_multiple_of(std::int64_t interval) const;
  int epoch() const;
  bool is_healthy() const;

  Observer& observer_;
  Stopwatch since_start_;
  TrainingJob job_;
  const TrainOptions& options_ = job_.options;
  RunState& state_ = job_.state;
  const std::int64_t epoch_steps_ = job_.train_loader->batches_per_epoch();
  const std::int64_t first_position_ = state_.position;
  Group& group_ = job_.device.group();
  RecordKeeper record_keeper_{job_.record, job_.data.train, group_};
  std::optional<RunDisplay> display_;  // the leader's
  Trace trace_{group_.is_leader() && !options_.trace.empty()};

  int loading_epoch_ = -1;
  bool outputs_finite_ = true;
  Stopwatch since_first_step_;
  Stopwatch since_progress_;
  Stopwatch since_save_;
  double save_seconds_ = 0;
  std::int64_t saved_position_ = -1;
  std::int64_t validations_since_save_ = 0;
  const RunTotals at_start_ = state_.now;
  RunTotals after_first_epoch_ = state_.now;  // which fills the cache
  double validation_seconds_ = 0;
  bool hinted_ = false;
};

}  // namespace flatout::inline training
