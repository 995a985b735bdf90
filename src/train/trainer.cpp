#include "train/trainer.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/interrupted.h"
#include "base/machine.h"
#include "base/random.h"
#include "flatout/score.h"
#include "flatout/text.h"
#include "model_io/any_format.h"
#include "options/flag_values.h"
#include "train/calibration.h"
#include "train/slowness.h"

namespace flatout::inline training {
namespace {

constexpr double kMostSkippedInARow = 10;
constexpr std::int64_t kCurvePoints = 500;
// Short epochs are not each worth a checkpoint.
constexpr double kLargestSavingShare = 0.05;

RunReport blank_report(TrainingJob& job) {
  const TrainOptions& options = job.options;
  const std::string recipe =
      fmt::format("{} epochs, batch {}, {} at {:.3g}, {}", *options.epochs, *options.batch_size,
                  options.optimizer, *options.lr, options.schedule);
  RunReport report{
      .title = job.folder->path().string(),
      .facts = run_facts(options, fmt::format("{} at {}", job.spec.network->name, options.img_size),
                         recipe, job.data, job.device.backend().description()),
      .planned_steps = job.schedule.steps,
      .epoch_steps = job.train_loader->batches_per_epoch(),
      .scored_on_test = job.data.validates_on_test};
  for (const ClassLabel& label : job.spec.classes) report.classes.push_back(label.name);
  return report;
}

std::string headline_in_words(const Headline& headline, const TrainingJob& job) {
  const Score& score = headline.score;
  const char* part = job.data.validates_on_test ? "test" : "val";
  return fmt::format("  {0} loss {1:.4f}  {0} {2} {3}{4}", job.is_inner ? "held-out" : part,
                     headline.scores.loss(), headline_name(score), headline_text(score),
                     score.training_accuracy ? " (training accuracy)" : "");
}

std::string ending_in_words(const std::string& ended) {
  if (ended == "patience") return "Stopped early: validation no longer improved";
  if (ended == "time-limit") return "Stopped at the time limit";
  return ended == "interrupted" ? "Interrupted" : "Finished";
}

}  // namespace

Trainer::Trainer(TrainOptions options, Observer& observer, RunSetup setup)
    : observer_(observer), job_(std::move(options), observer, std::move(setup)) {
  if (job_.folder) {
    display_.emplace(blank_report(job_), *job_.folder, job_.data.validation, job_.spec,
                     job_.device.context());
  }
}

TrainResult Trainer::run() {
  std::string ended;
  try {
    refresh_display("Starting", true);
    try {
      ended = loop();
    } catch (const Interrupted&) {
      ended = "interrupted";
      save();
    }
  } catch (const std::exception& error) {
    refresh_display(fmt::format("Failed: {}", error.what()), false);
    throw;
  }
  const double rate = (state_.now.images - at_start_.images) / since_first_step_.seconds();
  refresh_display(ending_in_words(ended), false);
  trace_.write(options_.trace);
  if (ended != "epochs") {
    observer_.note(fmt::format("{}, after step {} of {}", ending_in_words(ended), state_.position,
                               job_.schedule.steps));
  }
  gather_skipped();
  const std::optional<Score> score = state_.best ? state_.best->score : std::nullopt;
  const std::int64_t left_out =
      score && !score->training_accuracy
          ? score->seen_in_training.value_or(0) - job_.data.split.seen_in_training
          : 0;
  return {.run_dir = job_.run_dir,
          .model = model_of_run(job_.run_dir, state_.best.has_value()).string(),
          .classes = job_.spec.classes,
          .train_samples = job_.data.train.size(),
          .val_samples = job_.data.validation.size() - left_out,
          .steps = state_.steps,
          .batch_size = *options_.batch_size,
          .images_per_second =
              rate > 0 || state_.steps == 0 ? rate : state_.now.images / state_.now.seconds,
          .val_top1 = state_.best && !job_.spec.is_multi_label() ? state_.best->top1 : std::nullopt,
          .skipped = state_.skipped,
          .ended = ended,
          .validation = score,
          .validated_on_test = job_.data.validates_on_test};
}

void Trainer::finish(TrainResult& result) {
  if (result.ended == "interrupted") return;
  const bool head_is_frozen =
      job_.step->request().settings.frozen.contains(job_.spec.layers().back().name);
  job_.end_training();
  if (display_ && state_.best) {
    Model best = read_model_file(result.model, observer_);
    calibrate_model(best, job_, !head_is_frozen, job_.device);
    display_->show_final_model(*state_.best, best, job_.device);
    write_model_file(result.model, std::move(best));
  }
  if (job_.data.test.size() > 0) score_test(result);
  refresh_display(ending_in_words(result.ended), false);
}

void Trainer::score_test(TrainResult& result) {
  // The model is saved by now, and the user should hear of it whatever becomes of the test.
  try {
    result.test = job_.score_test();
  } catch (const InputError& error) {
    observer_.warning(fmt::format("the test data is not scored: {}", error.what()));
  } catch (const Interrupted&) {
    result.ended = "interrupted";
  }
  result.skipped = state_.skipped;
  if (display_ && result.test) display_->show_test(*result.test);
}

void Trainer::refresh_display(const std::string& status, bool running) {
  if (display_) display_->refresh(state_, status, running);
}

void Trainer::announce() {
  observer_.note(fmt::format("Training: {} epoch{}, batch {}, {} at rate {:.3g}, into {}",
                             *options_.epochs, *options_.epochs == 1 ? "" : "s",
                             *options_.batch_size, options_.optimizer, *options_.lr, job_.run_dir));
  if (job_.stages.size() > 1) {
    std::vector<std::string> sizes;
    for (const TrainingStage& stage : job_.stages)
      sizes.push_back(fmt::format("{}x{} from epoch {}", stage.size.height, stage.size.width,
                                  stage.first_epoch + 1));
    observer_.note(fmt::format("The images grow: {}", fmt::join(sizes, ", ")));
  }
  if (options_.resume) {
    observer_.note(
        fmt::format("Resuming after step {} of {}", state_.position, job_.schedule.steps));
  }
}

std::string Trainer::loop() {
  // The command line catches signals once it is asked, and an announced run must stop in order.
  if (observer_.stop_requested()) throw Interrupted();
  announce();
  const double time_limit = parse_seconds(options_.time_limit, "time-limit");
  const double checkpoint_every = parse_seconds(options_.checkpoint_every, "checkpoint-every");
  since_first_step_.restart();
  for (;;) {
    const bool finished = state_.position >= job_.schedule.steps;
    const bool unvalidated = state_.position > state_.reviewed_position;
    // Each rank has its own clock, so they must agree on whether a time limit or a checkpoint is
    // due.
    enum Due : unsigned { kLate = 1, kSave = 2 };
    const unsigned due = group_.any((since_start_.seconds() >= time_limit ? kLate : 0U) |
                                    (since_save_.seconds() >= checkpoint_every ? kSave : 0U));
    const bool late = state_.position > first_position_ && unvalidated && (due & kLate) != 0;
    if (unvalidated && (finished || late || passed_multiple_of(epoch_steps_) ||
                        passed_multiple_of(options_.val_every))) {
      validate_and_save(finished || late);
    }
    if (finished) return "epochs";
    if (options_.patience > 0 && state_.stale_validations >= options_.patience) return "patience";
    if (late) return "time-limit";

    if (observer_.stop_requested()) throw Interrupted();
    if ((due & kSave) != 0 && saved_position_ != state_.position) save();
    if (display_ && display_->due()) {
      refresh_display(fmt::format("Training, epoch {} of {}", epoch(), *options_.epochs), true);
    }
    step();
  }
}

bool Trainer::passed_multiple_of(std::int64_t interval) const {
  return interval > 0 && state_.position / interval > state_.reviewed_position / interval;
}

// That of the latest step, from 1.
int Trainer::epoch() const {
  return static_cast<int>(std::max<std::int64_t>(1, divide_up(state_.position, epoch_steps_)));
}

void Trainer::step() {
  Loader& loader = *job_.train_loader;
  const Stopwatch watch;
  const double waited_before = loader.seconds_waited();
  if (const auto wanted = static_cast<int>(state_.position / epoch_steps_);
      wanted != loading_epoch_) {
    job_.start_epoch(loading_epoch_ = wanted, state_.position % epoch_steps_);
    show_progress(0);
  }
  const Batch* batch = trace_.span("wait for data", [&] { return loader.next(); });
  const std::int64_t position = loading_epoch_ * epoch_steps_ + loader.batches_done();
  if (batch != nullptr) {
    const Trace::Span span(trace_, "step");
    record_keeper_.note_trained(*batch);
    const Random key(
        "step", {static_cast<std::uint64_t>(options_.seed), static_cast<std::uint64_t>(position)});
    job_.step->learner().step(job_.step_input(*batch), job_.schedule.at(position - 1),
                              Random(key).bits(), [this](int done) {
                                if (observer_.stop_requested()) throw Interrupted();
                                if (since_progress_.every(0.1)) show_progress(done);
                              });
    ++state_.steps;
    state_.now.images += batch->whole_size();
  }
  state_.position = position;
  const bool point_due = state_.steps % divide_up(job_.schedule.steps, kCurvePoints) == 0;
  const bool progress_due = since_progress_.every(0.1);
  // This waits for the device only before a validation, so that the epoch's time is right.
  if (passed_multiple_of(epoch_steps_) || passed_multiple_of(options_.val_every)) {
    read_totals();
  } else if (point_due || progress_due) {
    take_totals(job_.step->learner().recent_totals());
  }
  state_.now.seconds += watch.seconds();
  state_.now.seconds_waited += loader.seconds_waited() - waited_before;
  if (state_.position == first_position_ + epoch_steps_) after_first_epoch_ = state_.now;
  if (point_due) add_point();
  if (progress_due) watch_speed();
  if (progress_due && state_.position % epoch_steps_ != 0) show_progress(0);
}

void Trainer::watch_speed() {
  constexpr double kSecondsToJudge = 3;
  if (hinted_ || since_first_step_.seconds() < kSecondsToJudge) return;
  // A wait that the cache is about to end is not worth a word.
  const bool filling = job_.caches && state_.position < first_position_ + epoch_steps_ &&
                       since_first_step_.seconds() < 20 * kSecondsToJudge;
  const double steady = state_.now.seconds - after_first_epoch_.seconds;
  const double waited = state_.now.seconds_waited - after_first_epoch_.seconds_waited;
  const TimeShares shares{filling || steady < kSecondsToJudge / 2 ? 0 : waited / steady,
                          validation_seconds_ / since_first_step_.seconds(),
                          job_.step->overhead_share()};
  const std::string hint = slowness_hint(shares, options_);
  if (hint.empty()) return;
  observer_.note(hint);
  hinted_ = true;
}

void Trainer::read_totals() { take_totals(job_.step->learner().totals()); }

void Trainer::take_totals(const Totals& totals) {
  state_.now.totals = totals;
  if (const double skipped = state_.now.totals.skipped_in_a_row; skipped >= kMostSkippedInARow) {
    diverged(fmt::format("the last {} steps were not finite", skipped));
  }
}

void Trainer::diverged(const std::string& sign) const {
  fail("training diverged: {}; try a --lr well below {:.3g}, or --clip-grad 1", sign, *options_.lr);
}

void Trainer::show_progress(std::int64_t done_in_batch) {
  Progress progress{.activity = fmt::format("epoch {}/{}", loading_epoch_ + 1, *options_.epochs),
                    .done = state_.position % epoch_steps_ * *options_.batch_size + done_in_batch,
                    .total = job_.data.train.size()};
  if (state_.now.totals.samples > state_.at_last_review.totals.samples) {
    const TrainingPoint recent = point_between(state_.at_last_review, state_.now, 0, 0);
    progress.loss = recent.loss;
    progress.data_wait = recent.data_wait;
    progress.per_second = recent.images_per_second;
  }
  progress.seconds_left = seconds_left(done_in_batch);
  observer_.progress(progress);
}

std::optional<double> Trainer::seconds_left(std::int64_t done_in_batch) const {
  const double position = static_cast<double>(state_.position) +
                          static_cast<double>(done_in_batch) / *options_.batch_size;
  const double done = position - static_cast<double>(first_position_);
  if (done <= 0) return std::nullopt;
  return std::clamp(parse_seconds(options_.time_limit, "time-limit") - since_start_.seconds(), 0.0,
                    since_first_step_.seconds() / done *
                        std::max(0.0, static_cast<double>(job_.schedule.steps) - position));
}

void Trainer::add_point() {
  const auto steps_in = [](const Totals& all) { return all.applied_steps + all.skipped_steps; };
  if (steps_in(state_.now.totals) <= steps_in(state_.at_last_point.totals)) return;
  state_.history.training.push_back(point_between(state_.at_last_point, state_.now, state_.steps,
                                                  job_.schedule.at(state_.position - 1)));
  state_.at_last_point = state_.now;
}

void Trainer::validate_and_save(bool last) {
  if (state_.steps == 0) {
    if (!last && !passed_multiple_of(epoch_steps_)) return;
    reject("no image in {} could be read; `flatout data check` lists the reasons", options_.data);
  }
  read_totals();
  const bool scheduled =
      passed_multiple_of(options_.val_every > 0 ? options_.val_every : epoch_steps_);
  ++validations_since_save_;
  const bool light = group_.broadcast(is_history_light());
  const bool save_due =
      light && group_.broadcast(since_save_.seconds() > save_seconds_ / kLargestSavingShare);
  std::optional<ValidationPoint> validation;
  std::optional<Headline> headline;
  bool improved = false;
  if (scheduled || last) job_.choose_thresholds();
  if (job_.validation_loader && (scheduled || last)) {
    headline = validate();
    validation = {state_.steps, headline->scores.loss(), headline->score.headline()};
    state_.history.validation.push_back(*validation);
    improved = note_validation(*headline, scheduled);
  }
  if (last) add_point();

  const TrainingPoint training = point_between(state_.at_last_review, state_.now, state_.steps,
                                               job_.schedule.at(state_.position - 1));
  const double skipped =
      state_.now.totals.skipped_steps - state_.at_last_review.totals.skipped_steps;
  if (skipped > 0 && options_.compute.precision == "fp16") {
    observer_.note(
        fmt::format("{} steps overflowed and were skipped, which lowers the loss scale", skipped));
  } else if (skipped > 0) {
    observer_.warning(
        fmt::format("{} steps were not finite and were skipped; a lower --lr may help", skipped));
  }
  const std::string row = metrics_row(epoch(), training, validation);
  state_.metrics += row;
  state_.at_last_review = state_.now;
  state_.reviewed_position = state_.position;

  last = last || (options_.patience > 0 && state_.stale_validations >= options_.patience);
  if (last && !is_healthy()) diverged("its last steps or outputs were not finite");
  // On a test part nothing is chosen: the best weights are the latest to be saved.
  if (job_.data.validates_on_test) improved = headline && is_healthy() && (last || save_due);
  if (improved) state_.best = BestModel::of(state_.steps, *headline);
  if (last || save_due || improved) save(last || light ? Saving::checkpoint : Saving::best_model);
  if (job_.folder) job_.folder->append_metrics(row);
  observer_.note(fmt::format(
      "epoch {}/{}{}  loss {:.4f}{}  {:.1f} img/s  data wait {:.0f}%{}", epoch(), *options_.epochs,
      state_.position % epoch_steps_ != 0 ? fmt::format(" step {}", state_.steps) : "",
      training.loss, headline ? headline_in_words(*headline, job_) : "", training.images_per_second,
      100 * training.data_wait,
      last ? "" : "  " + format_duration(seconds_left(0).value_or(0)) + " left"));
}

// A checkpoint holds the whole history. Where that outweighs the tensors, checkpoints are spaced
// out, so that what a run writes grows with its length and not with the square of it.
bool Trainer::is_history_light() {
  constexpr std::int64_t kPointBytes = 100;
  const std::int64_t history_bytes =
      std::ssize(state_.metrics) +
      kPointBytes * (std::ssize(state_.history.training) + std::ssize(state_.history.validation));
  return saved_position_ < 0 ||
         4 * history_bytes <= validations_since_save_ * job_.step->learner().state_bytes();
}

Headline Trainer::validate() {
  const Trace::Span span(trace_, "validation");
  const Stopwatch watch;
  Outcomes outcomes = job_.judge_step();
  record_keeper_.gather();
  if (!job_.data.split.held_out.empty()) record_keeper_.note_held_out(outcomes);
  Headline headline = job_.validation_headline(std::move(outcomes));
  validation_seconds_ += watch.seconds();
  return headline;
}

// Returns whether these weights are the best so far. A tie goes to the later ones.
bool Trainer::note_validation(const Headline& headline, bool scheduled) {
  const double top1 = headline.score.headline();
  outputs_finite_ = headline.scores.non_finite() < headline.score.samples;
  // A validation forced by --time-limit does not count for --patience, or resuming would change
  // where the run stops.
  if (scheduled) {
    const bool better = top1 > state_.top1_to_beat;
    state_.stale_validations = better ? 0 : state_.stale_validations + 1;
    if (better) state_.top1_to_beat = top1;
  }
  return is_healthy() && (!state_.best || top1 >= state_.best->top1);
}

// Weights can be finite and yet so large that nothing finite comes of them.
bool Trainer::is_healthy() const {
  return outputs_finite_ && state_.now.totals.skipped_in_a_row < 2;
}

void Trainer::gather_skipped() {
  std::set<std::string> known;
  for (const SkippedFile& file : state_.skipped) known.insert(file.path);
  for (const auto* loader : {&job_.train_loader, &job_.validation_loader}) {
    if (!*loader) continue;
    for (const SkippedFile& file : (*loader)->skipped()) {
      if (known.insert(file.path).second) state_.skipped.push_back(file);
    }
  }
}

void Trainer::save(Saving what) {
  const Stopwatch watch;
  read_totals();
  if (!is_healthy()) return;
  observer_.progress({.activity = "saving a checkpoint"});
  const Trace::Span span(trace_, "checkpoint");
  Snapshot snapshot = job_.step->snapshot();
  for (const auto& [name, tensor] : snapshot.tensors) {
    if (!all_finite(tensor.values)) diverged(name + " is no longer finite");
  }
  if (!job_.validation_loader) state_.best = {state_.steps};
  gather_skipped();
  record_keeper_.gather();
  try {
    if (job_.folder) {
      // The record comes first, so that no model knows more than it says.
      record_keeper_.write(*job_.folder);
      what == Saving::checkpoint
          ? job_.folder->save(job_.spec, std::move(snapshot.tensors), state_)
          : job_.folder->write_best(job_.spec, std::move(snapshot.tensors), state_);
    }
  } catch (const std::runtime_error& error) {
    fail("{}. The last checkpoint is whole; go on from it with --resume {}", error.what(),
         job_.run_dir);
  }
  snapshot = {};
  return_freed_memory();
  job_.step->learner().prepare();
  if (what != Saving::checkpoint) return;
  validations_since_save_ = 0;
  saved_position_ = state_.position;
  save_seconds_ = watch.seconds();
  since_save_.restart();
}

}  // namespace flatout::inline training
