#include "profile/staged_examination.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/interrupted.h"
#include "features/extractor.h"
#include "features/head.h"
#include "flatout/stopwatch.h"
#include "models/model_file.h"
#include "options/flag_values.h"
#include "profile/plan_timing.h"
#include "recipe/frozen_stage.h"
#include "recipe/plan.h"

namespace flatout::inline profile {
namespace {

constexpr std::int64_t kProbeRoom = 64 << 20;

double seconds_to_time(const Workload& work) {
  return std::clamp(work.train_images / 100, 0.5, 5.0);
}

}  // namespace

StagedExamination::StagedExamination(const TrainOptions& options, RunInputs inputs,
                                     std::filesystem::path scratch, Observer& observer)
    : inputs_(std::move(inputs)),
      scratch_(std::move(scratch)),
      device_(options.compute, observer),
      train_(inputs_.data.train, kProbeRoom, device_.context()) {
  if (inputs_.data.validation.size() > 0)
    validation_.emplace(inputs_.data.validation, kProbeRoom, device_.context());
  if (inputs_.record.size() > 0)
    findings_.cautions.emplace_back(
        "Features that the starting run has stored are used again, which makes the run faster than "
        "predicted.");
}

void StagedExamination::begin(const char* activity) {
  Observer& observer = device_.context().observer;
  if (observer.stop_requested()) throw Interrupted();
  observer.progress({.activity = activity});
}

Course StagedExamination::course_of(const TrainOptions& options) {
  Observer quiet;
  return course_of(options, Backbone(options, inputs_, quiet));
}

Course StagedExamination::course_of(const TrainOptions& options, Backbone backbone) {
  const Situation situation = situation_of(options, inputs_, !device_.backend().is_host());
  const bool may_enlarge =
      backbone.sizes() > 1 && situation.effort != Effort::quick && tries_larger_size(situation);
  Course course;
  for (int size = 0; size < (may_enlarge ? 2 : 1); ++size) {
    course.push_back(frozen_leg(options, [&] { return backbone.model_at(size); }));
    course.back().is_certain = size == 0;
  }
  // The second pass finds the files in the system's cache, as far as they fit.
  if (may_enlarge) {
    for (Loading* loading : {&course[1].work.train, &course[1].work.validation})
      loading->fetch_cold =
          std::lerp(loading->fetch_cold, loading->fetch_warm, loading->warm_share);
  }

  const std::optional<int> asked = fine_tuning_epochs_asked(options, situation);
  if (const int epochs = asked.value_or(fine_tuning_epochs(situation)); epochs > 0) {
    TrainOptions settled = options;
    backbone.settle(settled);
    course.push_back(fine_tuning_leg(settled, epochs, backbone.model_at(may_enlarge ? 1 : 0),
                                     course.back().work));
    course.back().is_certain = asked.has_value();
  }
  return course;
}

// A pass over the images is one epoch, whose steps only run forward.
Leg StagedExamination::frozen_leg(const TrainOptions& options, const std::function<Model()>& open) {
  begin("timing the frozen network");
  Stopwatch watch;
  const Model model = open();
  const int rows = Extractor(model, {.batch_size = options.batch_size}, device_).batch_size();
  Classifier layers(build_inference_graph(model.spec, rows, device_.target(),
                                          {.end_after = stored_layer(model.spec).value()}),
                    device_);
  layers.start(model.weights);
  Workload work{.train_images = static_cast<double>(inputs_.data.train.size()),
                .val_images = static_cast<double>(inputs_.data.validation.size()),
                .batch = static_cast<double>(rows),
                .shares_cores = device_.backend().is_host(),
                .per_validation = watch.seconds(),
                .time_limit = parse_seconds(options.time_limit, "time-limit")};

  const Laps laps = time_laps(seconds_to_time(work), 2, [&](const Span& span) {
    return time_classifier(layers, model.spec.preprocessing, rows, nullptr, device_, span);
  });
  findings_.unsteadiness = std::max(findings_.unsteadiness, laps.spread);
  work.compute = laps.pace.step_seconds();
  work.infer = work.compute / rows;

  begin("measuring the loader");
  LoaderOptions loading{model.spec.preprocessing, rows, options.loading};
  if (validation_) work.validation = validation_->with(loading);
  if (loading.data.decode == "auto") loading.data.decode = "fast";
  work.train = train_.with(loading);

  watch.restart();
  write_model_file(scratch_ / "model.safetensors", model);
  work.checkpoint = watch.seconds();

  if (findings_.stages.empty()) {
    list_loading_stages(work, findings_.stages);
    findings_.stages.push_back({"forward", work.compute, "step", rows / work.compute});
    StepWork step{.seconds = work.compute};
    for (const LaunchTime& launch : layers.program().launches(Phase::compute)) step.add(launch, 1);
    rate_the_device(device_, step, findings_);
  }
  return {
      .work = work, .description = frozen_stage_in_words(model.spec), .counts_validation = true};
}

Leg StagedExamination::fine_tuning_leg(TrainOptions options, int epochs, Model model,
                                       const Workload& frozen) {
  begin("timing fine-tuning");
  const std::int64_t images = inputs_.data.train.size();
  const std::int64_t judges = images / fine_tuning_parts(images);
  options.epochs = epochs;
  options.effort.clear();
  options.folds = 0;
  options.progressive = false;
  options.img_size = to_string(model.spec.input_size());
  if (options.augmentation.augment == "auto") options.augmentation.augment = "crop";
  if (!options.batch_size)
    options.batch_size =
        fine_tuning_batch_size((images - judges) * epochs, !device_.backend().is_host());
  Observer quiet;
  RunPlan plan(options, std::nullopt, quiet, {.inputs = inputs_, .start = std::move(model)});

  Workload work = counts_of(plan);
  work.train_images = static_cast<double>(images - judges);
  work.val_images = static_cast<double>(judges);
  work.train = train_.with(plan.train_loading);
  work.validation = train_.with(plan.validation_loading);
  StepRig rig(plan.spec, for_timing(std::move(plan.start)), plan.step->request(), plan.device);
  work.compute = rig.time_alone_in_laps(seconds_to_time(work), 1).pace.step_seconds();
  time_reviews(plan, rig, work.compute, scratch_, work);
  work.infer = frozen.infer;
  // Some judges also try two augmentations, and at the end they and the validation images are
  // scored.
  const double scored = 2.0 * static_cast<double>(std::min(judges, kImagesToTryAugmentation)) +
                        work.val_images + frozen.val_images;
  work.per_validation += scored * (work.infer + work.validation.miss) / epochs;
  return {work, fmt::format("fine-tuning at {} for {} epoch{}", options.img_size, epochs,
                            epochs == 1 ? "" : "s")};
}

}  // namespace flatout::inline profile
