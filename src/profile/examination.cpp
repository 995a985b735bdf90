#include "profile/examination.h"

#include <fmt/core.h>

#include "base/interrupted.h"

#include "data/loading_plan.h"
#include "flatout/stopwatch.h"
#include "profile/plan_timing.h"

namespace flatout::inline profile {
namespace {

constexpr Span kBrief{1.2};

std::int64_t probe_room(RunPlan& plan) {
  return std::clamp<std::int64_t>(plan.step->cache_room().bytes / 2, 1 << 20, 200 << 20);
}

// Growing images are timed apart.
TrainOptions at_full_size(TrainOptions options) {
  options.progressive = false;
  return options;
}

}  // namespace

Examination::Examination(const TrainOptions& options, std::optional<RunInputs> inputs,
                         std::filesystem::path scratch, Observer& observer)
    : scratch_(std::move(scratch)),
      plan_(at_full_size(options), std::nullopt, observer, {.inputs = std::move(inputs)}),
      request_(plan_.step->request()),
      grows_(options.progressive.value_or(options.img_size.empty() &&
                                          plan_.options.pretrained == "no" &&
                                          gains_by_growing(plan_.spec, options.epochs))),
      train_(plan_.data.train, probe_room(plan_), plan_.device.context()),
      work_(counts_of(plan_)) {
  plan_.start = for_timing(std::move(plan_.start));
  if (plan_.data.validation.size() > 0)
    validation_.emplace(plan_.data.validation, probe_room(plan_) / 2, plan_.device.context());
  const Sets sets = loading_with(plan_.options.loading, *plan_.options.batch_size);
  work_.train = sets.train;
  work_.validation = sets.validation;
  work_.transfer = time_transfer();
  measure_step();
  begin("measuring the device's peaks");
  rate_the_device(plan_.device, step_work_, findings_);
  work_ = group_.broadcast(work_);
  list_stages();
  add_cautions();
  if (grows_) work_.growing = time_growing(plan_, work_);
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
  LoaderOptions training = plan_.train_loading;
  training.data = data;
  training.batch_size = batch_size;

  LoaderOptions validating = plan_.validation_loading;
  validating.data.cache = data.cache;
  if (data.cache_form != plan_.options.loading.cache_form)
    validating.data.cache_form = data.cache_form;
  return loading_of(training, validating);
}

Examination::Sets Examination::loading_of(const LoaderOptions& training,
                                          const LoaderOptions& validating) {
  begin("measuring the loader");
  Sets sets{train_.with(training)};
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
                                    step, with_others ? 0 : time_inference(plan_, rig)});
}

Workload Examination::retimed(Workload estimate, TrainOptions options, double seconds) {
  begin("timing a change");
  options.augmentation = plan_.options.augmentation;
  Observer quiet;
  RunPlan plan(at_full_size(std::move(options)), std::nullopt, quiet,
               {.inputs = plan_, .host_bytes = request_.host_bytes});
  if (plan.options.img_size != plan_.options.img_size) {
    const Sets sets = loading_of(plan.train_loading, plan.validation_loading);
    estimate.train = sets.train;
    estimate.validation = sets.validation;
    estimate.transfer *= static_cast<double>(plan.spec.preprocessing.sample_shape().bytes()) /
                         static_cast<double>(plan_.spec.preprocessing.sample_shape().bytes());
  }
  StepRig rig(plan.spec, for_timing(std::move(plan.start)), plan.step->request(), plan.device);
  const Laps laps = rig.time_alone_in_laps(seconds, 1);
  findings_.unsteadiness = std::max(findings_.unsteadiness, laps.spread);
  estimate.compute *= *plan.options.batch_size / estimate.batch;
  estimate.batch = *plan.options.batch_size;
  const double factor =
      laps.pace.step_seconds() / (estimate.compute + estimate.overhead + estimate.communication);
  for (double* part : {&estimate.compute, &estimate.overhead, &estimate.communication})
    *part *= factor;
  time_reviews(plan, rig, laps.pace.step_seconds(), scratch_, estimate);
  return group_.broadcast(estimate);
}

void Examination::measure_step() {
  begin("measuring a step");
  double whole = 0;
  {
    StepRig rig(plan_.spec, plan_.start, request_, plan_.device);
    const Laps laps = rig.time_alone_in_laps(3 * kBrief.seconds, 3);
    whole = laps.pace.step_seconds();
    findings_.unsteadiness = laps.spread;
    measure_launches(rig);
    measure_together(rig);
    begin("trying a checkpoint");
    time_reviews(plan_, rig, whole, scratch_, work_);
  }
  const double alone = group_.size() > 1 ? std::min(whole, time_step(request_).step) : whole;
  work_.communication = whole - alone;
  // Launches that are timed one by one give only their shares of the step.
  double launches = 0;
  for (const Stage& stage : step_stages_) launches += stage.seconds;
  for (Stage& stage : step_stages_) stage.seconds *= alone / launches;
  step_work_.seconds = alone;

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

  bool backward = false;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const LaunchTime& time = times[index];
    backward = backward || time.op.ends_with("_grad");
    if (time.op == Await().name()) continue;
    const int repeats = index < first_of_update ? rig.compiled().parts() : 1;
    step_stages_[index >= first_of_update ? 2 : backward ? 1 : 0].seconds += repeats * time.seconds;
    step_work_.add(time, repeats);
  }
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

void list_loading_stages(const Workload& work, std::vector<Stage>& stages) {
  const auto per_image = [&](const char* name, double seconds) {
    if (seconds > 0) stages.push_back({name, seconds, "image", 1 / seconds});
  };
  per_image("fetch, cold", work.train.fetch_cold);
  per_image("fetch, warm", work.train.fetch_warm);
  per_image("decode and augment", work.train.miss);
  if (work.train.hit_share > 0) per_image("augment from the cache", work.train.hit);
  per_image("transfer", work.transfer);
}

void Examination::add_cautions() {
  if (const double agreement = 1 / together_ / first_epoch_rate(work_);
      agreement < 0.7 || agreement > 1.5) {
    findings_.cautions.push_back(fmt::format(
        "Together the stages ran {:.1f}x as fast as they add up to, so take the figures as rough.",
        agreement));
  }
  if (!request_.settings.frozen.empty() &&
      make_loading_plan(plan_.train_loading, plan_.data.train).augmentation == Augmentation()) {
    findings_.cautions.emplace_back(
        "Without augmentation the frozen layers may run only once for each image, which makes the "
        "later epochs faster than predicted.");
  }
}

void Examination::list_stages() {
  std::vector<Stage>& stages = findings_.stages;
  const auto per_step = [&](const std::string& name, double seconds) {
    if (seconds > 0) stages.push_back({name, seconds, "step", work_.batch / seconds});
  };
  list_loading_stages(work_, stages);
  for (const Stage& stage : step_stages_) per_step(stage.name, stage.seconds);
  per_step("whole step", work_.compute + work_.overhead);
  per_step("of which overhead", work_.overhead);
  per_step("communication", work_.communication);
  stages.push_back({"together", together_, "image", 1 / together_});
  if (validation_) {
    const Loading& loading = work_.validation;
    const double load = loading.hit_share * loading.hit + (1 - loading.hit_share) * loading.miss;
    stages.push_back(
        {"validation", work_.per_validation + work_.val_images * (work_.infer + load), "time"});
  }
  stages.push_back({"checkpoint", work_.checkpoint, "time"});
}

}  // namespace flatout::inline profile
