#include "recipe/recipe.h"

#include "recipe/cross_validation.h"
#include "recipe/route.h"
#include "recipe/staged_run.h"
#include "train/trainer.h"

namespace flatout::inline recipe {
namespace {

TrainResult train_by_steps(const TrainOptions& options, RunSetup setup, Observer& observer) {
  std::optional<Trainer> trainer(std::in_place, options, observer, std::move(setup));
  TrainResult result = trainer->run();
  trainer->finish(result);
  if (options.folds == 0 || (result.ended != "epochs" && result.ended != "patience")) return result;
  const TrainOptions settled = trainer->plan().options;
  RunInputs inputs = trainer->plan();
  trainer.reset();
  cross_validate_by_steps(settled, std::move(inputs), result, observer);
  return result;
}

// Unset if the data or the model turns out to call for steps. `options` and `setup` are then
// what those go on from.
std::optional<TrainResult> try_stages(TrainOptions& options, RunSetup& setup, Observer& observer) {
  const Stopwatch since_start;
  RunFolderLock lock(options);
  const std::optional<Checkpoint> checkpoint =
      options.resume ? read_run_checkpoint(options.out, observer) : std::nullopt;
  Device device(options.compute, observer);
  options.compute = device.options();
  const RunInputs& inputs = setup.inputs.emplace(
      open_run_inputs(options, checkpoint ? &*checkpoint : nullptr, device.context()));

  std::optional<Backbone> backbone = backbone_for_stages(options, inputs, observer);
  if (!backbone) return std::nullopt;
  return StagedRun(options, lock, checkpoint, std::move(*setup.inputs), std::move(*backbone),
                   device, since_start)
      .run();
}

}  // namespace

TrainResult train_by_recipe(const TrainOptions& asked, Observer& observer) {
  TrainOptions options = asked;
  RunSetup setup;
  if (may_work_in_stages(options, whole_job().size())) {
    if (std::optional<TrainResult> result = try_stages(options, setup, observer)) return *result;
  }
  return train_by_steps(options, std::move(setup), observer);
}

}  // namespace flatout::inline recipe
