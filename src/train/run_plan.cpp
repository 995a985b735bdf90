#include "train/run_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "options/defaults.h"

#include "run/resume.h"
#include "tasks/class_weights.h"
#include "train/label_guard.h"
#include "train/same_run.h"
#include "train/starting_model.h"
#include "train/step_settings.h"

namespace flatout::inline training {
namespace {

void check_tensors(const Weights& tensors, const Learner& learner, const std::string& run) {
  for (const Parameter& wanted : learner.checkpoint_tensors()) {
    const auto found = tensors.find(wanted.name);
    if (found != tensors.end() && found->second.shape == wanted.file_shape) continue;
    reject("the checkpoint in {0} has no {1} of shape {2}; start a new run with --model {0}", run,
           wanted.name, to_string(wanted.file_shape));
  }
}

std::int64_t bytes_of(const std::optional<Checkpoint>& checkpoint) {
  std::int64_t bytes = 0;
  if (!checkpoint) return bytes;
  for (const auto& [name, tensor] : checkpoint->tensors)
    bytes += std::ssize(tensor.values) * sizeof(float);
  return bytes;
}

}  // namespace

RunPlan::RunPlan(TrainOptions asked, std::optional<Checkpoint> checkpoint, Observer& observer,
                 RunSetup setup)
    : options(std::move(asked)),
      from_checkpoint(checkpoint.has_value()),
      device(options.compute, observer, whole_job()) {
  options.compute = device.options();
  options.distribution.ranks = device.group().size() > 1 ? device.group().size() : 0;
  const std::int64_t code_bytes = mapped_bytes();
  static_cast<RunInputs&>(*this) =
      setup.inputs
          ? std::move(*setup.inputs)
          : open_run_inputs(options, checkpoint ? &*checkpoint : nullptr, device.context());
  // A pack's pages are the system's cache, which gives way when memory is short.
  const std::int64_t host_bytes =
      host_bytes_besides(resident_bytes() - (mapped_bytes() - code_bytes) - bytes_of(checkpoint)) +
      survey.large_image_bytes;

  if (checkpoint) {
    spec = checkpoint->spec;
    state = std::move(checkpoint->state);
    start = {std::move(checkpoint->tensors), state.now.totals};
    inherit_options(options, spec);
  } else {
    start_anew(std::move(setup.start));
  }
  const StepSettings settings = resolve_step_settings(options, spec, data);
  if (options.batch_size > data.train.size()) options.batch_size = data.train.size();
  if (checkpoint) check_identity(state.identity, identity_of(options, settings, data), options.out);
  compile(settings, setup.host_bytes.value_or(host_bytes));
  state.identity = identity_of(options, settings, data);
  state.split = data.split;
  require_same_run(*this, device.group());
  schedule = resolve_schedule(options, data.train.size());
  plan_loading();

  const TrainingStage whole{0, spec.input_size(), settings.frozen};
  if (!setup.plan_stages)
    setup.plan_stages = options.progressive == true ? growing_images(spec) : one_stage;
  stages = setup.plan_stages(whole, *options.epochs);
  check_stages(stages, whole, spec);
  // A checkpoint holds the tensors of the stage that took its last step.
  const std::int64_t last_epoch = std::max<std::int64_t>(state.position - 1, 0) /
                                  divide_up(data.train.size(), *options.batch_size);
  const TrainingStage& current = stage_of_epoch(stages, static_cast<int>(last_epoch));
  if (!is_compiled_for(current)) compile_for(current);
  if (checkpoint) check_tensors(start.tensors, step->learner(), options.out);
}

bool RunPlan::is_compiled_for(const TrainingStage& stage) const {
  const StepRequest& request = step->request();
  return request.size.value_or(spec.input_size()) == stage.size &&
         request.settings.frozen == stage.frozen;
}

void RunPlan::compile_for(const TrainingStage& stage) {
  StepRequest request = step->request();
  request.size = stage.size;
  request.settings.frozen = stage.frozen;
  step.emplace(spec, std::move(request), device);
}

void RunPlan::start_anew(std::optional<Model> given) {
  Observer& observer = device.context().observer;
  const bool is_our_choice = options.model.empty();
  const bool has_our_size = options.img_size.empty();
  if (options.reading.frames.value_or(1) == 1) guard_labels(options, data.train, survey, device);
  Model model = given ? std::move(*given) : starting_model(options, data, survey, observer);
  spec = model.spec;
  spec.preprocessing.pixels = survey.rule;
  start.tensors = std::move(model.weights);
  slow_the_backbone(spec.layers(), options, observer);
  if (spec.takes_clips() && !given) settle_for_clips(options, observer);
  if (is_our_choice) lift_small_classes(options, data, observer);
  if (!options.progressive)
    options.progressive =
        has_our_size && options.pretrained == "no" && gains_by_growing(spec, options.epochs);
}

void RunPlan::compile(const StepSettings& settings, std::int64_t host_bytes) {
  step.emplace(spec,
               StepRequest{settings, options.batch_size, options.micro_batch, options.distribution,
                           data.train.size(), true, host_bytes},
               device);
  options.batch_size = step->batch_size();
  options.micro_batch = step->request().micro_batch;
  options.distribution = step->request().distribution;
  device.context().observer.note(step->describe());
}

void RunPlan::plan_loading() {
  const auto seed = static_cast<std::uint64_t>(options.seed);
  Group& group = device.group();
  // Validation reads images as `flatout eval` does, whatever suits training.
  validation_loading = {spec.preprocessing,
                        step->classifier().batch_size() * group.size(),
                        options.loading,
                        std::nullopt,
                        seed,
                        options.val_every > 0 ? std::max(*options.epochs, 2) : *options.epochs,
                        step->cache_room(),
                        &group};
  resolve_loading(options.loading, options.augmentation, data.train, survey, spec.preprocessing,
                  device.context(), step->cache_room());
  options.loading.cache_form = group.broadcast(options.loading.cache_form);
  train_loading = {
      spec.preprocessing, *options.batch_size, options.loading, options.augmentation, seed,
      *options.epochs,    step->cache_room()};
  train_loading.needs_every_class = true;
  device.configure_loader(train_loading);
  resolve_device_loading(train_loading, data.train, survey, device.context());
  options.loading = train_loading.data;
}

}  // namespace flatout::inline training
