#include "recipe/staged_run.h"

#include <cmath>

#include "base/error.h"
#include "base/interrupted.h"
#include "base/machine.h"
#include "data/content.h"
#include "data/hold_out.h"
#include "data/ignored_files.h"
#include "data/presets.h"
#include "flatout/text.h"
#include "options/flag_values.h"
#include "recipe/fine_tuning.h"
#include "recipe/inner_run.h"
#include "recipe/route.h"
#include "run/lineage.h"
#include "run/resume.h"
#include "tasks/class_weights.h"

namespace flatout::inline recipe {
namespace {

// A step's backward pass and update, with the scoring between epochs.
constexpr double kPassesInAnEpoch = 3.8;

std::string evidence_in_words(const PenaltyChoice& choice) {
  const Trial& trial = choice.trial;
  return fmt::format("{} and a loss of {:.3f} by cross-validation on the training images",
                     trial.marks.empty()
                         ? fmt::format("{:.1f}%", 100 * trial.top1())
                         : fmt::format("mAP {:.3f}", mean_average_precision(trial.marked())),
                     choice.calibration.loss);
}

std::string ending_in_words(const std::string& ended) {
  if (ended == "time-limit") return "Stopped at the time limit";
  return ended == "interrupted" ? "Interrupted" : "Finished";
}

}  // namespace

StagedRun::StagedRun(TrainOptions options, RunFolderLock& lock,
                     const std::optional<Checkpoint>& checkpoint, RunInputs inputs,
                     Backbone backbone, Device& device, Stopwatch since_start)
    : options_(std::move(options)),
      inputs_(std::move(inputs)),
      backbone_(std::move(backbone)),
      device_(device),
      observer_(device.context().observer),
      since_start_(since_start),
      time_limit_(parse_seconds(options_.time_limit, "time-limit")),
      first_model_(backbone_.model_at(0)),
      folded_(options_.folds) {
  if (options_.effort.empty()) options_.effort = "normal";
  if (checkpoint)
    inputs_.record = record_of_start(options_, device.context()).value_or(TrainingRecord());
  situation_ = situation_of(options_, inputs_, !device.backend().is_host());
  backbone_.settle(options_);
  lift_small_classes(options_, inputs_.data, observer_);
  class_weights(options_.class_weights,
                inputs_.data);  // refuses bad ones before anything is written
  observer_.note(
      fmt::format("Device: {}, {}", device.backend().description(), options_.compute.precision));
  log_.emplace(options_, lock, checkpoint, inputs_, first_model_->spec, device);
}

TrainResult StagedRun::run() {
  const Stopwatch watch;
  try {
    // The command line catches signals once it is asked, and an announced run must stop in order.
    if (observer_.stop_requested()) throw Interrupted();
    observer_.note(fmt::format("Training: in stages, with --effort {}, into {}", options_.effort,
                               log_->path().string()));
    run_stages();
    if (!tuned_) warn_of_classes_at_chance();
    result_.images_per_second = images_ / watch.seconds();
    score_test();
    finish_report();
  } catch (const Interrupted&) {
    result_.ended = "interrupted";
  } catch (const std::exception& error) {
    log_->finish(result_, fmt::format("Failed: {}", error.what()));
    throw;
  }
  if (result_.ended != "epochs") observer_.note(ending_in_words(result_.ended));
  log_->finish(result_, ending_in_words(result_.ended));
  return result_;
}

void StagedRun::run_stages() {
  run_frozen_stage(*std::exchange(first_model_, std::nullopt));
  if (result_.ended != "epochs") return;
  if (backbone_.sizes() > 1 && leaves_room(best_->choice, situation_) &&
      tries_larger_size(situation_)) {
    run_frozen_stage(backbone_.model_at(1));
    if (result_.ended != "epochs") return;
  }
  if (backbone_.may_try_lstm() && leaves_room(best_->choice, situation_)) {
    run_frozen_stage(backbone_.model_with_lstm());
    if (result_.ended != "epochs") return;
  }
  if (const int epochs = epochs_to_fine_tune(); epochs > 0) run_fine_tuning(epochs);
}

void StagedRun::announce(const std::string& description, double seconds) {
  observer_.note(fmt::format("Stage {}: {}{}", log_->stages_done() + 1, description,
                             seconds > 0 ? "; about " + format_duration(seconds) : ""));
}

double StagedRun::seconds_for(std::int64_t images, const FrozenStage& stage) const {
  return flops_per_second_ > 0
             ? static_cast<double>(images) * stage.flops_per_image / flops_per_second_
             : 0;
}

bool StagedRun::pass_over_training_images(FrozenStage& stage, const std::string& description) {
  const TrainingData& data = inputs_.data;
  const Extractor& extractor = *stage.extractor;
  // A first model is worth having from part of the images, but a later one could not be judged.
  const bool must_be_whole = best_ != nullptr;
  const bool has_limit = !must_be_whole || !log_->is_catching_up();
  // A later head over time finds its features stored.
  const std::int64_t to_pass =
      stage.model.spec.takes_clips() ? 0 : data.train.size() + data.validation.size();
  if (must_be_whole && has_limit && seconds_for(to_pass, stage) >= seconds_left()) return false;
  log_->begin(fmt::format("Stage {}: {}", log_->stages_done() + 1, description));

  // The first batch also prepares the weights, so the clock starts after it.
  const Stopwatch whole;
  std::optional<Stopwatch> since_first_batch;
  bool announced = false;
  stage.extract(data.train, [&](std::int64_t done, std::int64_t total) {
    if (!since_first_batch) {
      since_first_batch.emplace();
      return true;
    }
    flops_per_second_ = static_cast<double>(extractor.images_computed() - extractor.batch_size()) *
                        stage.flops_per_image / since_first_batch->seconds();
    const std::int64_t to_score = data.validation.size() * total / data.train.size();
    if (since_first_batch->seconds() > 0.5 && !std::exchange(announced, true))
      announce(description, seconds_for(total - done + to_score, stage) + whole.seconds());
    const bool has_every_class = done >= 4 * std::ssize(data.classes);
    return !has_limit || !has_every_class || seconds_for(to_score, stage) < seconds_left();
  });
  if (!announced) announce(description, 0);
  return stage.training.is_whole || !must_be_whole;
}

void StagedRun::run_frozen_stage(Model model) {
  const TrainingData& data = inputs_.data;
  const Stopwatch whole;
  auto stage = std::make_unique<FrozenStage>(std::move(model), options_, log_->path(), device_);
  const Extractor& extractor = *stage->extractor;
  const bool is_first = best_ == nullptr;
  const std::string description = stage->description();
  const bool has_features = pass_over_training_images(*stage, description);
  if (!has_features || !stage->training.is_whole) result_.ended = "time-limit";
  if (!has_features) return observer_.note("The time limit leaves no room for " + description);
  stage->extract_validation(data.validation);
  if (is_first && stage->training.is_whole) find_near_copies(*stage);
  join_units(findings_.likeness, stage->training.table);
  stage->solve(options_, inputs_, device_);

  const PenaltyChoice& choice = stage->choice;
  StageLog::Stage entry{description, "",
                        is_first || choice.calibration.loss < best_->choice.calibration.loss};
  if (!stage->training.is_whole)
    entry.description +=
        fmt::format(", from {} of the training images", stage->training.table.rows.size());
  if (!choice.trial.labels.empty()) entry.evidence = evidence_in_words(choice);
  log_->note_trained(stage->training.table);
  folded_.add_stage(*stage->fitter, observer_);
  if (options_.folds > 0) {
    entry.score = folded_headline(folded_.outcomes(), options_, stage->model.spec, inputs_);
    result_.cross_validation = entry.score->score;
  }
  if (data.validation.size() > 0) entry.score = log_->headline_of(stage->judge(), false);
  entry.renews_score = data.validation.size() == 0;
  images_ += static_cast<double>(extractor.images_computed());
  entry.training = {0, stage->solved.loss, stage->solved.top1, 0,
                    static_cast<double>(extractor.images_computed()) / whole.seconds()};
  entry.skipped = stage->skipped;
  result_.steps += stage->solved.iterations;
  result_.batch_size = extractor.batch_size();
  stage->extractor.reset();
  return_freed_memory();

  const Model& own = stage->model;
  if (entry.kept) best_ = std::move(stage);
  log_->add(entry, own, best_->model, since_start_.seconds());
}

void StagedRun::find_near_copies(FrozenStage& stage) {
  const TrainingData& data = inputs_.data;
  // The search takes the square of their number.
  if (data.train.size() + data.validation.size() > kMostReadUpFront) return;
  const auto count_parted = [&] {
    findings_.likeness = find_likeness({&stage.training.table, &stage.validation},
                                       stage.model.spec.preprocessing, device_.context());
    return std::ranges::count_if(
        findings_.likeness.near_copies, [](const std::vector<ImageRef>& group) {
          return std::ranges::any_of(group, [&](const ImageRef& image) {
            return image.part != group[0].part && image.row.key != group[0].row.key;
          });
        });
  };
  std::int64_t parted = count_parted();
  if (parted > 0 && !data.split.held_out.empty() && !log_->is_catching_up() && split_anew()) {
    observer_.note(
        fmt::format("The split had parted {} groups of near-copies, so it is drawn again: {} "
                    "training and {} validation images",
                    parted, data.train.size(), data.validation.size()));
    stage.extract(data.train, {});
    stage.extract_validation(data.validation);
    parted = count_parted();
  }
  if (parted > 0) {
    observer_.warning(
        fmt::format("{} groups of near-copies have images both in training and in validation, so "
                    "the score may be too high; the report shows them",
                    parted));
  }
}

bool StagedRun::split_anew() {
  std::vector<CopyOf> links;
  const auto index_of = [](const ImageRef& image) {
    return static_cast<std::uint32_t>(image.samples.index_in_source(image.row.sample));
  };
  for (const std::vector<ImageRef>& group : findings_.likeness.near_copies) {
    for (const ImageRef& image : std::span(group).subspan(1))
      links.push_back({index_of(image), index_of(group[0])});
  }
  TrainingDataRequest request = data_request(options_, nullptr);
  if (!options_.score_seen && inputs_.record.size() > 0) request.inherited = &inputs_.record;
  if (!hold_out_anew(inputs_.data, request, links, device_.context().pool)) return false;
  situation_.training_images = inputs_.data.train.size();
  log_->take_new_split(device_);
  return true;
}

void StagedRun::finish_report() {
  best_->add_suspects_to(findings_);
  log_->show_findings(findings_, best_model(), device_);
}

int StagedRun::epochs_to_fine_tune() {
  if (const auto folder = log_->path() / kFineTuningName;
      !options_.epochs && resumes_inner_run(options_, folder))
    return options_to_resume(folder).epochs.value_or(1);
  if (const std::optional<int> asked = fine_tuning_epochs_asked(options_, situation_))
    return *asked;
  return leaves_room(best_->choice, situation_) ? fine_tuning_epochs(situation_) : 0;
}

void StagedRun::run_fine_tuning(int epochs) {
  const FrozenStage& start = *best_;
  FineTuning tuning(*best_, inputs_, device_);
  if (!tuning.is_possible()) {
    observer_.note("There are too few images to judge fine-tuning by, so it is left out");
    return;
  }
  const std::filesystem::path folder = log_->path() / kFineTuningName;

  const double epoch_seconds = kPassesInAnEpoch * seconds_for(tuning.training_images(), start);
  // Those that were set aside are scored about twice.
  const std::int64_t to_score =
      inputs_.data.validation.size() + 2 * (inputs_.data.train.size() - tuning.training_images());
  const double scoring_seconds = seconds_for(to_score, start);
  if (!resumes_inner_run(options_, folder)) {
    // The rate must have fallen by the end, so a short run beats one that is cut off.
    const double room = seconds_left() - scoring_seconds;
    if (room <= epoch_seconds) {
      observer_.note("The time limit leaves no room for fine-tuning");
      result_.ended = "time-limit";
      return;
    }
    if (!options_.epochs && epochs * epoch_seconds > room)
      epochs = static_cast<int>(room / epoch_seconds);
  }
  const std::string description =
      fmt::format("fine-tuning at {} for {} epoch{}", to_string(start.model.spec.input_size()),
                  epochs, epochs == 1 ? "" : "s");
  announce(description, epochs * epoch_seconds + scoring_seconds);
  log_->begin(fmt::format("Stage {}: {}", log_->stages_done() + 1, description));

  TrainOptions options = options_;
  options.epochs = epochs;
  if (!options.time_limit.empty())
    options.time_limit = fmt::format("{:.1f}", std::max(0.0, seconds_left() - scoring_seconds));
  FineTuning::Result tuned = tuning.run(std::move(options), folder);
  if (!tuned.model) throw Interrupted();
  if (tuned.run.ended != "epochs") result_.ended = tuned.run.ended;

  StageLog::Stage entry{description, tuned.evidence, tuned.is_better, tuned.run.all_steps};
  if (inputs_.data.validation.size() > 0) {
    entry.score =
        log_->headline_of(Judge(*tuned.model, options_.loading, device_)
                              .outcomes_of(inputs_.data.validation, "validating", entry.skipped),
                          false);
  }
  images_ += static_cast<double>(tuned.run.steps) * tuned.run.batch_size;
  result_.steps += tuned.run.steps;
  result_.batch_size = tuned.run.batch_size;
  if (entry.kept) tuned_ = std::move(tuned.model);
  log_->add(entry, entry.kept ? *tuned_ : *tuned.model, best_model(), since_start_.seconds());
}

void StagedRun::warn_of_classes_at_chance() {
  std::vector<std::string> names;
  const std::vector<int>& labels = best_->choice.trial.labels;
  for (const int label : classes_at_chance(best_->choice.trial)) {
    // That of most images is only at chance because the others are.
    if (2 * std::ranges::count(labels, label) <= std::ssize(labels))
      names.push_back('"' + inputs_.data.classes[label].name + '"');
  }
  if (names.empty()) return;
  observer_.warning(fmt::format(
      "{} cannot be told apart from the rest: in cross-validation the model does no better than "
      "chance on {}. "
      "Check the labels, add images, or try a larger --img-size if the difference is small",
      list_some(names), names.size() == 1 ? "it" : "them"));
}

void StagedRun::score_test() {
  if (inputs_.data.test.size() == 0) return;
  // The model is saved by now, and the user should hear of it whatever becomes of the test.
  try {
    result_.test =
        log_->headline_of(Judge(best_model(), options_.loading, device_)
                              .outcomes_of(inputs_.data.test, "testing", result_.skipped),
                          true)
            .score;
  } catch (const InputError& error) {
    observer_.warning(fmt::format("the test data is not scored: {}", error.what()));
  }
}

}  // namespace flatout::inline recipe
