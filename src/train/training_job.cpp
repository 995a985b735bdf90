#include "train/training_job.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "train/resume.h"
#include "train/settings.h"
#include "train/starting_model.h"

namespace flatout {
namespace {

// An automatic batch leaves the rest to the loader and to other programs.
constexpr double kAutomaticMemoryShare = 0.7;

TrainOptions checked(TrainOptions options) {
  check_options(options);
  check_run_destination(options);
  return options;
}

void check_tensors(const Weights& tensors, const Learner& learner, const std::string& run) {
  for (const Parameter& wanted : learner.kept_tensors()) {
    const auto found = tensors.find(wanted.name);
    if (found != tensors.end() && found->second.shape == wanted.file_shape) continue;
    reject("the checkpoint in {0} has no {1} of shape {2}; start a new run with --model {0}", run,
           wanted.name, to_string(wanted.file_shape));
  }
}

}  // namespace

TrainingJob::TrainingJob(TrainOptions asked, Observer& observer)
    : options(checked(std::move(asked))), device(options.compute, observer) {
  options.compute = device.options();
  std::optional<Checkpoint> checkpoint;
  if (options.resume) {
    options_to_resume(options.out);  // refuses a folder that holds no run
    checkpoint = folder.emplace(options, "").read_checkpoint();
  }
  data = open_training_data({options.data, options.val, options.val_split, options.classes,
                             static_cast<std::uint64_t>(options.seed)},
                            device.context());
  const ImageSurvey survey = survey_images(data.train, device.context());

  Snapshot start;
  if (checkpoint) {
    spec = checkpoint->spec;
    state = std::move(checkpoint->state);
    start = {std::move(checkpoint->tensors), state.now.totals};
    inherit_options(options, spec);
  } else {
    Model model = starting_model(options, data.classes, survey, observer);
    spec = model.spec;
    start.tensors = std::move(model.weights);
  }
  const StepRecipe recipe = resolve_recipe(options, spec, data);
  if (options.batch_size > data.train.size()) options.batch_size = data.train.size();
  if (checkpoint) check_identity(state.identity, identity_of(options, recipe, data), options.out);
  const Buffer arena = device.backend().allocate(compile(recipe));
  if (checkpoint) {
    check_tensors(start.tensors, *learner, options.out);
  } else {
    state.identity = identity_of(options, recipe, data);
  }
  learner->start(start, arena);
  classifier->share(learner->state(), arena);
  schedule = resolve_schedule(options, data.train.size());
  open_loaders(survey);

  if (!folder) folder.emplace(options, spec.network->name);
  folder->write_config(options);
  folder->write_metrics(state.metrics);
  if (checkpoint) folder->write_models(spec, std::move(start.tensors), state);
}

// Chooses the batch size from the memory plan, before anything large is allocated.
std::int64_t TrainingJob::compile(StepRecipe recipe) {
  Backend& backend = device.backend();
  const bool automatic = !options.batch_size;
  std::int64_t batch = options.batch_size.value_or(std::min<std::int64_t>(
      preferred_batch_size(spec.preprocessing, data.train.size()), data.train.size()));
  for (;; batch /= 2) {
    const std::int64_t parts = options.micro_batch ? divide_up(batch, *options.micro_batch) : 1;
    const auto rows = static_cast<int>(divide_up(batch, parts));
    recipe.accumulates = parts > 1;
    learner.emplace(build_step_graph(spec, rows, recipe, device.fusion()), backend);
    // Validation has no reason to follow a tiny training batch, and needs far less memory.
    classifier.emplace(spec, std::max(rows, std::min(4 * rows, 32)), device);
    const std::int64_t arena_bytes =
        std::max(learner->program().arena_bytes(), classifier->program().arena_bytes());
    const std::int64_t bytes = arena_bytes + learner->state_bytes();
    const bool roomy = static_cast<double>(bytes) <=
                       kAutomaticMemoryShare * static_cast<double>(backend.memory_bytes());
    if (!roomy && automatic && batch > 1) continue;

    device.require_memory(bytes, rows);
    options.batch_size = batch;
    device.context().observer.note(fmt::format(
        "Device: {}, {}, {} of memory planned{}", backend.description(), options.compute.precision,
        format_bytes(bytes),
        parts > 1 ? fmt::format("; each step accumulates {} parts of up to {}", parts, rows) : ""));
    return arena_bytes;
  }
}

void TrainingJob::open_loaders(const ImageSurvey& survey) {
  const Preprocessing& input = spec.preprocessing;
  const auto seed = static_cast<std::uint64_t>(options.seed);
  // Validation reads images as `flatout eval` does, whatever suits training.
  const DataOptions as_asked = options.loading;
  resolve_loading(options.loading, options.augmentation, data.train, survey, input,
                  device.context());
  train_loader.emplace(data.train,
                       LoaderOptions{input, *options.batch_size, options.loading,
                                     options.augmentation, seed, *options.epochs},
                       device.context());
  if (data.validation.size() == 0) return;
  const int passes = options.val_every > 0 ? std::max(*options.epochs, 2) : *options.epochs;
  validation_loader.emplace(
      data.validation,
      LoaderOptions{input, classifier->batch_size(), as_asked, std::nullopt, seed, passes},
      device.context());
}

}  // namespace flatout
