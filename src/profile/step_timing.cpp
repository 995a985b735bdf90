#include "profile/step_timing.h"

#include <algorithm>

#include "base/error.h"
#include "flatout/stopwatch.h"

namespace flatout::inline profile {

Pace time_steps(Device& device, Group& group, const Span& span, const std::function<int()>& step) {
  constexpr double kWarmUpSeconds = 0.2;
  Backend& backend = device.backend();
  Observer& observer = device.context().observer;
  Progress progress{.activity = "warming up"};
  observer.progress(progress);
  // A GPU tunes in the first step and captures in the second.
  for (int done = 0; done < 2 && span.warms_up && !backend.is_host(); ++done) step();
  backend.synchronize();
  Stopwatch watch;
  for (bool warms_up = span.warms_up; warms_up;
       warms_up = group.broadcast(watch.seconds() < kWarmUpSeconds)) {
    step();
    backend.synchronize();
  }

  progress.activity = "timing";
  observer.progress(progress);
  Pace pace;
  Stopwatch since_report;
  std::vector<double> busy;
  watch.restart();
  do {
    progress.done += step();
    ++pace.steps;
    if (!since_report.every(0.5)) continue;
    observer.progress(progress);
    if (const std::optional<double> share = backend.utilization()) busy.push_back(*share);
  } while (span.steps ? pace.steps < *span.steps : group.broadcast(watch.seconds() < span.seconds));
  backend.synchronize();
  pace.seconds = std::ranges::max(group.gather(watch.seconds()));
  pace.images = static_cast<double>(progress.done);
  if (!busy.empty())
    pace.utilization =
        std::accumulate(busy.begin(), busy.end(), 0.0) / static_cast<double>(busy.size());
  return pace;
}

Laps time_laps(double seconds, int fewest, const std::function<Pace(const Span&)>& time) {
  constexpr int kUsualLaps = 4;
  Laps laps;
  std::vector<double> each;
  while (std::ssize(each) < fewest || laps.pace.seconds < seconds) {
    const Pace lap = time({.seconds = seconds / kUsualLaps, .warms_up = each.empty()});
    each.push_back(lap.step_seconds());
    laps.pace = {laps.pace.steps + lap.steps, laps.pace.images + lap.images,
                 laps.pace.seconds + lap.seconds};
  }
  for (const double lap : each)
    laps.spread = std::max(laps.spread, std::abs(lap / laps.pace.step_seconds() - 1));
  return laps;
}

Snapshot for_timing(Snapshot start) {
  start.tensors[kLossScaleName] = {LossScale::type().shape, {1, 0}};
  return start;
}

StepRig::StepRig(const ModelSpec& spec, const Snapshot& start, const StepRequest& request,
                 Device& device)
    : spec_(spec), device_(device), compiled_(spec, request, device) {
  compiled_.start(start);
}

Pace StepRig::time_alone(const Span& span) {
  const std::optional<ImageSize>& size = compiled_.request().size;
  LoaderOptions shape{(size ? spec_.with_input_size(*size) : spec_).preprocessing,
                      compiled_.batch_size()};
  shape.group = &compiled_.group();
  BenchInput input({}, shape, static_cast<int>(spec_.classes.size()), device_.context());
  return time_with(input, span);
}

Laps StepRig::time_alone_in_laps(double seconds, int fewest) {
  return time_laps(seconds, fewest, [&](const Span& span) { return time_alone(span); });
}

Pace StepRig::time_with(BenchInput& input, const Span& span) {
  // Small enough that random labels cannot make the weights diverge.
  constexpr double kLearningRate = 1e-4;
  Learner& learner = compiled_.learner();
  learner.prepare();
  const Pace pace = time_steps(device_, compiled_.group(), span, [&] {
    const Batch& batch = input.next();
    learner.step(batch, kLearningRate, ++steps_);
    return batch.whole_size();
  });
  if (learner.totals().skipped_steps > 0) {
    fail("some steps were not finite and skipped their update, so their time means nothing");
  }
  return pace;
}

double seconds_alone(const ModelSpec& spec, const Snapshot& start, StepRequest request,
                     Device& device, const Span& span) {
  request.alone = true;
  request.batch_size = divide_up(*request.batch_size, device.group().size());
  StepRig rig(spec, start, request, device);
  // All at once, as they share the host's memory and caches in a real step too.
  device.group().gather(0);
  return std::ranges::max(device.group().gather(rig.time_alone(span).step_seconds()));
}

Pace time_classifier(Classifier& classifier, const Preprocessing& input, int rows,
                     const ModelSpec* scored, Device& device, const Span& span) {
  const int outputs = classifier.classes();
  BenchInput images({}, {input, rows}, outputs, device.context());
  classifier.prepare();
  std::optional<Scores> scores;
  if (scored != nullptr) scores.emplace(outputs);
  return time_steps(device, alone(), span, [&] {
    const std::span<const float> logits = classifier.logits(images.next());
    for (int row = 0; scores && row < rows; ++row)
      scores->add(task_of(*scored).judge(row, 0, logits.subspan(row * outputs, outputs),
                                         scored->thresholds));
    return rows;
  });
}

std::vector<LaunchTime> time_launches(Program& program, Group& group, double seconds) {
  std::vector<LaunchTime> best;
  const Stopwatch watch;
  do {
    std::vector<LaunchTime> times;
    for (const Phase phase : {Phase::compute, Phase::accumulate, Phase::update}) {
      for (LaunchTime& time : program.run_timed(phase)) times.push_back(std::move(time));
    }
    if (best.empty()) best = times;
    for (std::size_t index = 0; index < times.size(); ++index) {
      best[index].seconds = std::min(best[index].seconds, times[index].seconds);
    }
  } while (group.broadcast(watch.seconds() < seconds));
  return best;
}

}  // namespace flatout::inline profile
