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
  for (int done = 0; done < 2 && !backend.is_host(); ++done) step();
  backend.synchronize();
  Stopwatch watch;
  do {
    step();
    backend.synchronize();
  } while (group.broadcast(watch.seconds() < kWarmUpSeconds));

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
  LoaderOptions shape{spec_.preprocessing, compiled_.batch_size()};
  shape.group = &compiled_.group();
  BenchInput input({}, shape, static_cast<int>(spec_.classes.size()), device_.context());
  return time_with(input, span);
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
