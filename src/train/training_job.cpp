#include "train/training_job.h"

#include <unistd.h>
#include "base/error.h"
#include "base/machine.h"
#include "data/loading_plan.h"
#include "data/sample_order.h"
#include "engine/classify.h"
#include "model_io/any_format.h"
#include "options/checks.h"
#include "run/lineage.h"
#include "tasks/multi_label.h"

namespace flatout::inline training {

RunFolderLock::RunFolderLock(const TrainOptions& options) {
  check_options(options);
  if (options.resume) options_to_resume(options.out);  // refuses a folder that holds no run
  if (!whole_job().is_leader()) return;
  check_run_destination(options);
  if (!options.trace.empty())
    check_output(output_of_run(options, options.trace, OutputKind::trace, "--trace"));
  if (options.resume) folder.emplace(options, "");
}

TrainingJob::TrainingJob(const TrainOptions& asked, Observer& observer, RunSetup setup)
    : RunFolderLock(asked),
      RunPlan(asked, asked.resume ? read_run_checkpoint(asked.out, observer) : std::nullopt,
              observer, std::move(setup)) {
  if (data.validation.size() > 0)
    validation_loader.emplace(data.validation, validation_loading, device.context());
  if (spec.is_multi_label()) load_for_thresholds();
  if (from_checkpoint) {
    record = record_to_resume(options, data, device.context());
    if (state.best && validation_loader) rescore_best();
  }
  cache_frozen_start();
  step->start(start);
  train_loader.emplace(data.train, train_loading, device.context());
  if (const auto& size = step->request().size) train_loader->set_size(*size);
  caches = make_loading_plan(train_loading, data.train).cache_form != CacheForm::none;

  if (device.group().is_leader()) {
    if (!folder) folder.emplace(options, spec.network->name);
    folder->write_config(options);
    folder->write_metrics(state.metrics, spec.is_multi_label());
    folder->write_split(data);
    if (from_checkpoint) {
      folder->write_record(record);
      folder->write_models(spec, std::move(start.tensors), state);
    }
    run_dir = folder->path().string();
  }
  start = {};
  return_freed_memory();
  run_dir = device.group().broadcast(run_dir);
}

void TrainingJob::cache_frozen_start() {
  const bool input_repeats =
      make_loading_plan(train_loading, data.train).augmentation == Augmentation();
  if (!input_repeats || *options.epochs == 1 || stages.size() > 1 || device.group().size() > 1 ||
      options.loading.cache == "off")
    return;
  StepRequest request = step->request();
  request.settings.start_after = FrozenStart::last_layer(spec, request.settings, device);
  if (request.settings.start_after.empty()) return;
  frozen_start_.emplace(spec, request.settings.start_after,
                        std::max(*options.batch_size, step->classifier().batch_size()), device);
  if (step->planned_bytes() + frozen_start_->planned_bytes() > device.memory())
    return frozen_start_.reset();

  // Not the folder for temporary files, which is often held in memory.
  std::error_code unusable;
  std::filesystem::create_directories(cache_folder(), unusable);
  if (::access(cache_folder().c_str(), W_OK) != 0) return frozen_start_.reset();
  frozen_start_->start(start.tensors, cache_folder());
  device.context().observer.note(
      fmt::format("The layers up to {} are frozen, so they run once for each image",
                  request.settings.start_after));
  step.emplace(spec, std::move(request), device);
}

const Batch& TrainingJob::step_input(const Batch& batch) {
  return frozen_start_ ? frozen_start_->features_of(batch, FrozenStart::Part::training) : batch;
}

Outcomes TrainingJob::judge_step_on(Loader& loader, const Samples& samples, FrozenStart::Part part,
                                    const char* activity) {
  step->classifier().prepare();
  Outcomes outcomes =
      judge_all(spec, step->classifier(), loader, samples, activity, device.context().observer,
                device.group(), [&](const Batch& batch) -> const Batch& {
                  return frozen_start_ ? frozen_start_->features_of(batch, part) : batch;
                });
  step->learner().prepare();
  return outcomes;
}

Outcomes TrainingJob::judge_step() {
  return judge_step_on(*validation_loader, data.validation, FrozenStart::Part::validation,
                       "validating");
}

// About as many as are validated, which at most doubles the time of a validation.
void TrainingJob::load_for_thresholds() {
  const Permutation order(data.train.size(), Random("thresholds", {}));
  std::vector<std::uint32_t> some(
      std::min(data.train.size(), std::clamp<std::int64_t>(data.validation.size(), 256, 4096)));
  for (std::size_t place = 0; place < some.size(); ++place)
    some[place] = static_cast<std::uint32_t>(order(static_cast<std::int64_t>(place)));
  for_thresholds_ = data.train.subset(std::move(some));
  LoaderOptions loading = validation_loading;
  loading.data.max_skipped = 1;
  threshold_loader_.emplace(for_thresholds_, loading, Context{device.context().pool, quiet_});
}

void TrainingJob::choose_thresholds() {
  if (!threshold_loader_) return;
  const Outcomes outcomes = judge_step_on(*threshold_loader_, for_thresholds_,
                                          FrozenStart::Part::thresholds, "choosing thresholds");
  spec.thresholds = tasks::choose_thresholds(MarkedOutcomes(outcomes, for_thresholds_).view());
}

ModelSpec TrainingJob::spec_with(const std::vector<float>& thresholds) {
  Group& group = device.group();
  ModelSpec changed = spec;
  if (spec.is_multi_label())
    changed.thresholds = group.join<float>(group.is_leader() ? thresholds : std::vector<float>());
  return changed;
}

void TrainingJob::start_epoch(int epoch, std::int64_t first_batch) {
  if (const TrainingStage& stage = stage_of_epoch(stages, epoch); !is_compiled_for(stage)) {
    const Snapshot trained = step->snapshot();
    compile_for(stage);
    step->start(trained);
    train_loader->set_size(stage.size);
  }
  train_loader->start_epoch(epoch, first_batch);
}

Headline TrainingJob::validation_headline(Outcomes outcomes) const {
  Headline headline = task_of(spec).summarize(
      std::move(outcomes),
      {data.validation, spec.classes, data.validation_origin, &record, options.score_seen});
  if (!headline.score.training_accuracy)
    *headline.score.seen_in_training += data.split.seen_in_training;
  return headline;
}

// Images may have been replaced under their names, and the best file may be later than the
// checkpoint, so the checkpoint's score of it cannot be relied on.
void TrainingJob::rescore_best() {
  Group& group = device.group();
  Observer& observer = device.context().observer;
  Model best;
  if (group.is_leader() && state.best->step != state.steps) {
    try {
      best = read_model_file(model_of_run(options.out, true), observer);
      if (!mismatches(spec, best.weights).empty() ||
          best.spec.thresholds.size() != spec.thresholds.size())
        reject("it is of another network");
    } catch (const InputError& error) {
      observer.warning(fmt::format("the checkpoint's weights take the place of the best ones: {}",
                                   error.what()));
      state.best->step = state.steps;
    }
  }
  if (group.is_leader() && state.best->step == state.steps)
    best = {spec, model_weights(start.tensors)};
  const auto classifier = classifier_with(std::move(best.weights), step->classifier().batch_size());
  const Headline now = validation_headline(judge_all(spec_with(best.spec.thresholds), *classifier,
                                                     *validation_loader, data.validation,
                                                     "validating", observer, group));
  if (now.score.headline() < state.best->top1) {
    observer.note(fmt::format("The best model so far now scores {:.1f}%, where it had {:.1f}%",
                              100 * now.score.headline(), 100 * state.best->top1.value_or(0)));
    state.top1_to_beat = now.score.headline();
    state.stale_validations = 0;
  }
  state.best = BestModel::of(group.broadcast(state.best->step), now);
}

void TrainingJob::end_training() {
  scoring_batch_size_ = step->classifier().batch_size();
  train_loader.reset();
  validation_loader.reset();
  step.reset();
  frozen_start_.reset();
  threshold_loader_.reset();
  return_freed_memory();
}

Score TrainingJob::score_test() {
  Group& group = device.group();
  Observer& observer = device.context().observer;
  Model best = group.is_leader()
                   ? read_model_file(model_of_run(run_dir, state.best.has_value()), observer)
                   : Model();
  const auto classifier = classifier_with(std::move(best.weights), scoring_batch_size_);
  LoaderOptions loading = validation_loading;
  loading.epochs = 1;
  Loader loader(data.test, loading, device.context());
  Outcomes outcomes = judge_all(spec_with(best.spec.thresholds), *classifier, loader, data.test,
                                "testing", observer, group);
  std::ranges::copy(loader.skipped(), std::back_inserter(state.skipped));
  return task_of(spec)
      .summarize(std::move(outcomes),
                 {data.test, spec.classes, data.test_origin, &record, options.score_seen})
      .score;
}

std::unique_ptr<Classifier> TrainingJob::classifier_with(Weights weights, int batch_size) {
  if (Group& group = device.group(); group.size() > 1) {
    for (const Parameter& parameter : spec.parameters()) {
      HostTensor& tensor = weights[parameter.name];
      tensor = {parameter.file_shape, group.join<float>(tensor.values)};
    }
  }
  auto classifier = std::make_unique<Classifier>(spec, batch_size, device);
  classifier->start(weights);
  return classifier;
}

}  // namespace flatout::inline training
