#include "profile/plan_timing.h"

#include <algorithm>

#include "base/machine.h"
#include "flatout/stopwatch.h"
#include "options/flag_values.h"
#include "run/run_folder.h"

namespace flatout::inline profile {

Workload counts_of(RunPlan& plan) {
  const TrainOptions& run = plan.options;
  return {.train_images = static_cast<double>(plan.data.train.size()),
          .val_images = static_cast<double>(plan.data.validation.size()),
          .epochs = *run.epochs,
          .batch = static_cast<double>(*run.batch_size),
          .val_every = run.val_every,
          .checkpoint_every = parse_seconds(run.checkpoint_every, "checkpoint-every"),
          .shares_cores = plan.device.backend().is_host(),
          .time_limit = parse_seconds(run.time_limit, "time-limit")};
}

double time_inference(RunPlan& plan, StepRig& rig) {
  constexpr Span kBrief{0.6};
  if (plan.data.validation.size() == 0) return 0;
  const int ranks = plan.device.group().size();
  Classifier& classifier = rig.compiled().classifier();
  const auto rows = static_cast<int>(std::min<std::int64_t>(
      classifier.batch_size(), divide_up(plan.data.validation.size(), ranks)));
  const Pace pace =
      time_classifier(classifier, plan.spec.preprocessing, rows, &plan.spec, plan.device, kBrief);
  return 1 / pace.images_per_second() / ranks;
}

void time_reviews(RunPlan& plan, StepRig& rig, double step_seconds,
                  const std::filesystem::path& scratch, Workload& work) {
  constexpr int kTries = 3;
  Group& group = plan.device.group();
  work.infer = time_inference(plan, rig);

  TrainOptions where;
  where.out = (scratch / "run").string();
  std::optional<RunFolder> folder;
  if (group.is_leader()) {
    std::filesystem::remove_all(where.out);
    folder.emplace(where, "").write_metrics("");
  }
  Stopwatch watch;
  for (int tries = 0; tries < kTries; ++tries) {
    if (plan.data.validation.size() > 0) rig.compiled().classifier().prepare();
    rig.compiled().learner().prepare();
    plan.device.backend().synchronize();
    if (folder) folder->append_metrics("0\n");
  }
  work.per_validation = watch.seconds() / kTries;

  // The first has nothing to replace, and is quicker than the rest.
  for (int tries = 0; tries < kTries && group.broadcast(tries == 0 || work.checkpoint < 0.3);
       ++tries) {
    watch.restart();
    Snapshot snapshot = rig.compiled().snapshot();
    if (folder) folder->save(plan.spec, std::move(snapshot.tensors), {.best = BestModel()});
    return_freed_memory();
    work.checkpoint = watch.seconds();
  }
  // A CPU's snapshot gives the step's memory back to the system, and the next step has to get it
  // again.
  if (!work.shares_cores) return;
  const double next_step = rig.time_alone({.steps = 1, .warms_up = false}).seconds;
  work.checkpoint += std::max(0.0, next_step - step_seconds);
}

double time_growing(RunPlan& plan, const Workload& work) {
  constexpr Span kBrief{1};
  const std::vector<TrainingStage> stages =
      growing_images(plan.spec)(plan.stages.back(), work.epochs);
  double compute = 0;
  for (auto stage = stages.begin(); stage + 1 < stages.end(); ++stage) {
    StepRequest request = plan.step->request();
    request.size = stage->size;
    const double step =
        StepRig(plan.spec, plan.start, request, plan.device).time_alone(kBrief).step_seconds();
    compute += (stage[1].first_epoch - stage->first_epoch) *
               std::max(0.0, step - work.overhead - work.communication);
  }
  compute += (work.epochs - stages.back().first_epoch) * work.compute;
  return work.compute > 0 ? compute / work.epochs / work.compute : 1;
}

}  // namespace flatout::inline profile
