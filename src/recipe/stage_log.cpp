#include "recipe/stage_log.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "flatout/score.h"
#include "models/model_file.h"
#include "options/checks.h"
#include "run/lineage.h"
#include "run/resume.h"

namespace flatout::inline recipe {
namespace {

RunState first_state(const TrainOptions& options, const std::optional<Checkpoint>& checkpoint,
                     const TrainingData& data, const ModelSpec& spec) {
  RunState state{.identity = data_identity(options, data), .split = data.split};
  const Preprocessing& input = spec.preprocessing;
  state.identity.insert(
      {{"model", spec.network->name},
       {"pretrained", options.pretrained},
       {"img-size", to_string(spec.input_size())},
       {"fit", input.fit == Fit::squash ? "squash" : "crop"},
       {"class-weights", options.class_weights.empty() ? "none" : options.class_weights},
       {"time-head", options.time_head.empty() ? "auto" : options.time_head},
       {"folds", std::to_string(options.folds)}});
  std::error_code absent;
  if (std::filesystem::exists(options.pretrained, absent))
    state.identity["pretrained"] =
        std::filesystem::canonical(options.pretrained).filename().string();
  if (!checkpoint) return state;
  check_identity(checkpoint->state.identity, state.identity, options.out);
  const TrainOptions stored = options_to_resume(options.out);
  check_input_flags(options.out, stored.preprocessing, options.preprocessing);
  if (effort_named(options.effort) < effort_named(stored.effort)) {
    reject("{} was begun with --effort {}, and cannot go on with less; leave out --effort",
           options.out, stored.effort);
  }
  return state;
}

RunFolder& opened(RunFolderLock& lock, const TrainOptions& options, const ModelSpec& spec) {
  const std::string& name = spec.network->name;
  return lock.folder ? *lock.folder
                     : lock.folder.emplace(options, name.ends_with("dinov2") ? "dinov2" : name);
}

RunReport blank_report(const TrainOptions& options, const TrainingData& data, const ModelSpec& spec,
                       const RunFolder& folder, Device& device) {
  RunReport report{
      .title = folder.path().string(),
      .facts = run_facts(options, spec.network->name, "in stages, with --effort " + options.effort,
                         data, device.backend().description()),
      .scored_on_test = data.validates_on_test};
  for (const ClassLabel& label : spec.classes) report.classes.push_back(label.name);
  return report;
}

}  // namespace

StageLog::StageLog(const TrainOptions& options, RunFolderLock& lock,
                   const std::optional<Checkpoint>& checkpoint, const RunInputs& inputs,
                   const ModelSpec& spec, Device& device)
    : options_(options),
      inputs_(inputs),
      spec_(spec),
      observer_(device.context().observer),
      state_(first_state(options, checkpoint, inputs.data, spec)),
      earlier_stages_(checkpoint ? checkpoint->state.position : 0),
      record_(checkpoint ? record_to_resume(options, inputs.data, device.context())
                         : inputs.record),
      folder_(opened(lock, options, spec)) {
  const TrainingData& data = inputs.data;
  folder_.write_config(options);
  folder_.write_split(data);
  if (!checkpoint) {
    folder_.write_metrics("", spec.is_multi_label());
    folder_.write_record(record_);
    write_checkpoint_of(0);
  }
  open_display(device);
}

void StageLog::open_display(Device& device) {
  const TrainingData& data = inputs_.data;
  const bool is_folded = data.validation.size() == 0 && options_.folds > 0;
  display_.emplace(blank_report(options_, data, spec_, folder_, device), folder_,
                   is_folded ? data.train : data.validation, spec_, device.context());
}

void StageLog::take_new_split(Device& device) {
  state_ = first_state(options_, std::nullopt, inputs_.data, spec_);
  // If this is cut off, a resumed run writes the list of whichever split the checkpoint has.
  folder_.remove_split();
  write_checkpoint_of(0);
  folder_.write_split(inputs_.data);
  open_display(device);
}

void StageLog::show_findings(const Findings& findings, const Model& best, Device& device) {
  constexpr std::size_t kMostPictures = 48;
  display_->show_final_model(*state_.best, best, device);
  display_->show_audit(galleries_of(
      findings, spec_, {"training", inputs_.data.validates_on_test ? "test" : "validation"},
      kMostPictures, device.context().pool));
}

void StageLog::write_checkpoint_of(std::int64_t stages) {
  Weights none;
  write_checkpoint(path() / kCheckpointName, spec_, none,
                   {.identity = state_.identity, .split = state_.split, .position = stages});
}

void StageLog::note_trained(const FeatureTable& table) {
  TrainingRecord::Keys keys;
  keys.reserve(table.rows.size());
  for (const FeatureTable::Row& row : table.rows) keys.push_back(row.key);
  record_.add_trained(keys);
}

Headline StageLog::headline_of(Outcomes outcomes, bool of_test) {
  const TrainingData& data = inputs_.data;
  if (!of_test && !data.split.held_out.empty()) {
    TrainingRecord::Keys keys;
    for (const Scores::Outcome& outcome : outcomes) keys.push_back(outcome.content_key);
    record_.add_held_out(keys);
  }
  Headline headline = task_of(spec_).summarize(
      std::move(outcomes),
      {of_test ? data.test : data.validation, spec_.classes,
       of_test ? data.test_origin : data.validation_origin, &record_, options_.score_seen});
  if (!of_test && !headline.score.training_accuracy)
    *headline.score.seen_in_training += data.split.seen_in_training;
  return headline;
}

void StageLog::begin(const std::string& status) {
  if (!is_catching_up()) display_->refresh(state_, status, true);
}

void StageLog::add(const Stage& stage, const Model& own, const Model& best, double seconds) {
  const std::int64_t number = ++state_.steps;
  std::optional<ValidationPoint> validation;
  std::string outcome = stage.evidence;
  if (stage.score) {
    validation = state_.history.validation.emplace_back(
        ValidationPoint{number, stage.score->scores.loss(), stage.score->score.headline()});
    outcome += fmt::format("{}{} {} {}", outcome.empty() ? "" : "; ",
                           inputs_.data.validates_on_test ? "test" : "validation",
                           headline_name(stage.score->score), headline_text(stage.score->score));
  }
  if (stage.kept)
    state_.best = stage.score ? BestModel::of(number, *stage.score) : BestModel{number};
  if (stage.renews_score && stage.score)
    state_.best = BestModel::of(state_.best->step, *stage.score);
  TrainingPoint training = stage.training;
  training.step = number;
  state_.metrics += metrics_row(static_cast<int>(number), training, validation);
  std::set<std::string> known;
  for (const SkippedFile& file : state_.skipped) known.insert(file.path);
  std::ranges::copy_if(stage.skipped, std::back_inserter(state_.skipped),
                       [&](const SkippedFile& file) { return known.insert(file.path).second; });

  if (number >= earlier_stages_) {
    // The record comes first, so that no model knows more than it says.
    folder_.write_record(record_);
    write_models(own, best);
    folder_.write_metrics(state_.metrics, spec_.is_multi_label());
    write_checkpoint_of(number);
  }
  const char* fate =
      stage.kept ? "Its model is saved" : "That is no better, so the earlier model is kept";
  outcome = outcome.empty() ? fate : outcome + ". " + fate;
  observer_.note(fmt::format("Stage {} done at {:.0f} s: {}", number, seconds, outcome));
  StageResult& told = stages_.emplace_back(StageResult{stage.description, seconds, {}, stage.kept});
  if (validation) (spec_.is_multi_label() ? told.val_map : told.val_top1) = validation->top1;
  stage_facts_.push_back({fmt::format("Stage {}, done at {:.0f} s", number, seconds),
                          fmt::format("{}: {}.", stage.description, outcome)});
  display_->show_stages(stage_facts_);
}

void StageLog::write_models(const Model& own, const Model& best) {
  if (std::exchange(written_best_, state_.best->step) != state_.best->step)
    write_model_file(model_of_run(path(), true), best);
  // Files are only ever replaced whole, so two names can share one.
  std::error_code no_link;
  if (&own == &best) {
    std::filesystem::remove(model_of_run(path(), false), no_link);
    std::filesystem::create_hard_link(model_of_run(path(), true), model_of_run(path(), false),
                                      no_link);
  }
  if (&own != &best || no_link) write_model_file(model_of_run(path(), false), own);
}

void StageLog::finish(TrainResult& result, const std::string& status) {
  if (result.test) display_->show_test(*result.test);
  if (state_.steps >= earlier_stages_) display_->refresh(state_, status, false);
  result.run_dir = path().string();
  result.classes = spec_.classes;
  result.train_samples = inputs_.data.train.size();
  result.val_samples = inputs_.data.validation.size();
  result.validated_on_test = inputs_.data.validates_on_test;
  result.stages = stages_;
  result.skipped.insert(result.skipped.begin(), state_.skipped.begin(), state_.skipped.end());
  if (state_.best || earlier_stages_ > 0) result.model = model_of_run(path(), true).string();
  // Until it has caught up, the file is of a later stage than the score.
  if (!state_.best || !state_.best->score || state_.steps < earlier_stages_) return;
  result.validation = state_.best->score;
  if (!spec_.is_multi_label()) result.val_top1 = state_.best->top1;
  result.val_samples = result.validation->samples;
}

}  // namespace flatout::inline recipe
