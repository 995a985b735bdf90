#include "train/training_job.h"

#include "base/machine.h"
#include "data/recipe.h"
#include "train/settings.h"

namespace flatout {

FolderClaim::FolderClaim(const TrainOptions& options) {
  check_options(options);
  if (options.resume) options_to_resume(options.out);  // refuses a folder that holds no run
  if (!whole_job().leads()) return;
  check_run_destination(options);
  if (!options.trace.empty())
    check_output(output_of_run(options, options.trace, OutputKind::trace, "--trace"));
  if (options.resume) folder.emplace(options, "");
}

TrainingJob::TrainingJob(const TrainOptions& asked, Observer& observer)
    : FolderClaim(asked),
      RunPlan(asked, asked.resume ? read_run_checkpoint(asked.out) : std::nullopt, observer) {
  step->start(start);
  train_loader.emplace(data.train, train_loading, device.context());
  caches = make_recipe(train_loading, data.train).cache_form != CacheForm::none;
  if (data.validation.size() > 0)
    validation_loader.emplace(data.validation, validation_loading, device.context());

  if (device.group().leads()) {
    if (!folder) folder.emplace(options, spec.network->name);
    folder->write_config(options);
    folder->write_metrics(state.metrics);
    if (from_checkpoint) folder->write_models(spec, std::move(start.tensors), state);
    run_dir = folder->path().string();
  }
  start = {};
  return_freed_memory();
  run_dir = device.group().follow(run_dir);
}

}  // namespace flatout
