#include "profile/examination.h"

#include "base/interrupted.h"
#include "base/machine.h"
#include "data/loading_plan.h"
#include "flatout/stopwatch.h"
#include "options/flag_values.h"
#include "profile/device_peaks.h"
#include "run/run_folder.h"

namespace flatout::inline profile {
namespace {

constexpr Span kBrief{1.2};

std::int64_t probe_room(RunPlan& plan) {
  return std::clamp<std::int64_t>(plan.step->cache_room().bytes / 2, 1 << 20, 200 << 20);
}

}  // namespace

Examination::Examination(const TrainOptions& options, std::filesystem::path scratch,
                         Observer& observer)
    : scratch_(std::move(scratch)),
      plan_(options, std::nullopt, observer),
      request_(plan_.step->request()),
      train_(plan_.data.train, probe_room(plan_), plan_.device.context()) {
  const TrainOptions& run = plan_.options;
  plan_.start = for_timing(std::move(plan_.start));
  if (plan_.data.validation.size() > 0)
    validation_.emplace(plan_.data.validation, probe_room(plan_) / 2, plan_.device.context());
  work_ = {static_cast<double>(plan_.data.train.size()),
           static_cast<double>(plan_.data.validation.size()),
           *run.epochs,
           static_cast<double>(*run.batch_size),
           run.val_every,
           parse_seconds(run.checkpoint_every, "checkpoint-every"),
           plan_.device.backend().is_host()};
  const Sets sets = loading_with(run.loading, *run.batch_size);
  work_.train = sets.train;
  work_.validation = sets.validation;
  work_.transfer = time_transfer();
  measure_step();
  begin("measuring the device's peaks");
  const DevicePeaks peaks = measure_peaks(plan_.device);
  findings_.device = plan_.device.backend().description();
  findings_.peak_flops_per_second = peaks.flops_per_second;
  findings_.peak_bytes_per_second = peaks.bytes_per_second;
  work_ = group_.broadcast(work_);
  agreement_ = 1 / together_ / first_epoch_rate(work_);
  list_stages();
}

void Examination::begin(const char* activity) {
  Observer& observer = plan_.device.context().observer;
  // The scratch folder is removed on the way out.
  if (observer.stop_requested()) throw Interrupted();
  observer.progress({.activity = activity});
}

Examination::Sets Examination::over_all_ranks(Sets sets) {
  for (Loading* loading : {&sets.train, &sets.validation}) {
    for (double* seconds : {&loading->fetch_cold, &loading->fetch_warm, &loading->fetch_work,
                            &loading->miss, &loading->hit}) {
      *seconds /= group_.size();
    }
  }
  return group_.broadcast(sets);
}

Examination::Sets Examination::loading_with(const DataOptions& data, int batch_size) {
  begin("measuring the loader");
  LoaderOptions training = plan_.train_loading;
  training.data = data;
  training.batch_size = batch_size;
  Sets sets{train_.with(training)};
  LoaderOptions validating = plan_.validation_loading;
  validating.data.cache = data.cache;
  if (data.cache_form != plan_.options.loading.cache_form)
    validating.data.cache_form = data.cache_form;
  // Training has filled the cache before the first validation.
  if (validation_) sets.validation = validation_->with(validating, train_.cached_bytes(training));
  return over_all_ranks(sets);
}

Examination::Sets Examination::loading_from_pack() {
  begin("trying a pack");
  Sets sets{train_.from_pack(plan_.train_loading, scratch_)};
  if (validation_ && plan_.options.val.empty())
    sets.validation = validation_->from_pack(plan_.validation_loading, scratch_);
  sets = over_all_ranks(sets);
  if (!plan_.options.val.empty()) sets.validation = work_.validation;
  return sets;
}

double Examination::time_transfer() {
  Backend& backend = plan_.device.backend();
  const Preprocessing& input = plan_.spec.preprocessing;
  const std::vector<std::uint8_t> pixels(plan_.step->rows() * input.sample_shape().bytes(), 1);
  const DeviceBuffer buffer = backend.allocate(std::ssize(pixels));
  double best = HUGE_VAL;
  for (int tries = 0; tries < 8; ++tries) {
    const Stopwatch watch;
    backend.upload(buffer.get(), pixels.data(), std::ssize(pixels));
    backend.synchronize();
    best = std::min(best, watch.seconds());
  }
  const LoadingPlan loading = make_loading_plan(plan_.train_loading, plan_.data.train);
  return loading.resident || loading.device_share == 1 ? 0
                                                       : best / plan_.step->rows() / group_.size();
}

double Examination::time_inference(StepRig& rig) {
  if (!validation_) return 0;
  Classifier& classifier = rig.compiled().classifier();
  const auto rows = static_cast<int>(std::min<std::int64_t>(
      classifier.batch_size(), divide_up(plan_.data.validation.size(), group_.size())));
  BenchInput input({}, {plan_.spec.preprocessing, rows}, classifier.classes(),
                   plan_.device.context());
  classifier.prepare();
  Scores scores(classifier.classes());
  const Pace pace = time_steps(plan_.device, alone(), {kBrief.seconds / 2}, [&] {
    const std::span<const float> logits = classifier.logits(input.next());
    for (int row = 0; row < rows; ++row)
      scores.add(
          task_of(plan_.spec)
              .judge(row, 0, logits.subspan(row * classifier.classes(), classifier.classes())));
    return rows;
  });
  return 1 / pace.images_per_second() / group_.size();
}

Examination::StepTimes Examination::time_step(const StepRequest& request, bool with_others) {
  begin("measuring a step");
  StepRequest own = request;
  if (!with_others && group_.size() > 1) {
    own.alone = true;
    own.samples /= group_.size();
    if (own.batch_size) own.batch_size = divide_up(*own.batch_size, group_.size());
  }
  StepRig rig(plan_.spec, plan_.start, own, plan_.device);
  group_.gather(0);
  const double step = std::ranges::max(group_.gather(rig.time_alone(kBrief).step_seconds()));
  return group_.broadcast(StepTimes{rig.compiled().batch_size() * (own.alone ? group_.size() : 1),
                                    step, with_others ? 0 : time_inference(rig)});
}

void Examination::measure_step() {
  begin("measuring a step");
  double whole = 0;
  {
    StepRig rig(plan_.spec, plan_.start, request_, plan_.device);
    whole = rig.time_alone({2 * kBrief.seconds}).step_seconds();
    measure_launches(rig);
    measure_together(rig);
    work_.infer = time_inference(rig);
    measure_reviews(rig);
  }
  const double alone = group_.size() > 1 ? std::min(whole, time_step(request_).step) : whole;
  work_.communication = whole - alone;

  // A second batch size tells what grows with the batch from what does not.
  const int ranks = group_.size();
  const int rows = static_cast<int>(divide_up(*request_.batch_size, ranks));
  const int other_rows = rows >= 8 ? rows / 4 : 4 * rows;
  StepRequest other = request_;
  other.whole_run = false;
  other.alone = true;
  other.batch_size = other_rows;
  const double other_seconds = group_.broadcast(
      StepRig(plan_.spec, plan_.start, other, plan_.device).time_alone(kBrief).step_seconds());
  const double each = (alone - other_seconds) / (rows - other_rows);
  work_.overhead =
      std::clamp(alone - rows * each, std::min(step_stages_.back().seconds, alone), alone);
  work_.compute = alone - work_.overhead;
}

void Examination::measure_launches(StepRig& rig) {
  begin("timing each op");
  Program& program = rig.compiled().learner().program();
  const std::vector<LaunchTime> times = time_launches(program, group_, kBrief.seconds / 2);
  const std::size_t first_of_update = times.size() - program.launches(Phase::update).size();
  step_stages_ = {{"forward", 0, "step"}, {"backward", 0, "step"}, {"update", 0, "step"}};
  LaunchTime all;
  bool backward = false;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const LaunchTime& time = times[index];
    backward = backward || time.op.ends_with("_grad");
    if (time.op == Await().name()) continue;
    const int repeats = index < first_of_update ? rig.compiled().parts() : 1;
    step_stages_[index >= first_of_update ? 2 : backward ? 1 : 0].seconds += repeats * time.seconds;
    all.seconds += repeats * time.seconds;
    all.flops += repeats * time.flops;
    all.bytes += repeats * time.bytes;
  }
  findings_.flops_per_second = all.flops / all.seconds;
  findings_.bytes_per_second = all.bytes / all.seconds;
  for (const Parameter& parameter : rig.compiled().learner().checkpoint_tensors()) {
    if (parameter.name.ends_with(":velocity"))
      gradient_bytes_ += static_cast<double>(parameter.type.bytes());
  }
}

// On images that nothing has read yet, as far as there are any.
void Examination::measure_together(StepRig& rig) {
  begin("measuring all stages together");
  LoaderOptions loading = plan_.train_loading;
  const double epoch_seconds =
      work_.train_images * std::max(work_.train.miss, work_.train.fetch_cold);
  // A short set would be cached before the clock stops, and this is to be a first epoch.
  const Span span{std::clamp(epoch_seconds / 2, 0.2, 3.0)};
  BenchInput input({plan_.data.train, plan_.data.classes, plan_.survey}, loading,
                   static_cast<int>(plan_.spec.classes.size()), plan_.device.context());
  const Pace pace = rig.time_with(input, train_.is_decoded() ? Span{2} : span);
  together_ = 1 / pace.images_per_second();
  findings_.utilization = pace.utilization;
}

void Examination::measure_reviews(StepRig& rig) {
  begin("trying a checkpoint");
  TrainOptions where;
  where.out = (scratch_ / "run").string();
  std::optional<RunFolder> folder;
  if (group_.is_leader()) folder.emplace(where, "").write_metrics("");
  constexpr int kTries = 3;
  Stopwatch watch;
  for (int tries = 0; tries < kTries; ++tries) {
    if (validation_) rig.compiled().classifier().prepare();
    rig.compiled().learner().prepare();
    plan_.device.backend().synchronize();
    if (folder) folder->append_metrics("0\n");
  }
  work_.per_validation = watch.seconds() / kTries;
  // The first has nothing to replace, and is quicker than the rest.
  for (int tries = 0; tries < kTries && group_.broadcast(tries == 0 || work_.checkpoint < 0.3);
       ++tries) {
    watch.restart();
    Snapshot snapshot = rig.compiled().snapshot();
    if (folder) folder->save(plan_.spec, std::move(snapshot.tensors), {.best = BestModel()});
    return_freed_memory();
    work_.checkpoint = watch.seconds();
  }
}

void Examination::list_stages() {
  std::vector<Stage>& stages = findings_.stages;
  const auto per_image = [&](const char* name, double seconds) {
    if (seconds > 0) stages.push_back({name, seconds, "image", 1 / seconds});
  };
  const auto per_step = [&](const std::string& name, double seconds) {
    if (seconds > 0) stages.push_back({name, seconds, "step", work_.batch / seconds});
  };
  per_image("fetch, cold", work_.train.fetch_cold);
  per_image("fetch, warm", work_.train.fetch_warm);
  per_image("decode and augment", work_.train.miss);
  if (work_.train.hit_share > 0) per_image("augment from the cache", work_.train.hit);
  per_image("transfer", work_.transfer);
  for (const Stage& stage : step_stages_) per_step(stage.name, stage.seconds);
  per_step("whole step", work_.compute + work_.overhead);
  per_step("of which overhead", work_.overhead);
  per_step("communication", work_.communication);
  per_image("together", together_);
  if (validation_) {
    const Loading& loading = work_.validation;
    const double load = loading.hit_share * loading.hit + (1 - loading.hit_share) * loading.miss;
    stages.push_back(
        {"validation", work_.per_validation + work_.val_images * (work_.infer + load), "time"});
  }
  stages.push_back({"checkpoint", work_.checkpoint, "time"});
}

}  // namespace flatout::inline profile
