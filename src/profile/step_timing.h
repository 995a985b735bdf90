#pragma once

#include <functional>
#include <optional>

#include "engine/compiled_step.h"
#include "profile/bench_input.h"
#include "tasks/task.h"

namespace flatout::inline profile {

struct Pace {
  double steps = 0;
  double images = 0;
  double seconds = 0;
  std::optional<double> utilization;

  double step_seconds() const { return seconds / steps; }
  double images_per_second() const { return images / seconds; }
};

struct Span {
  double seconds = 0;        // about; at least one step
  std::optional<int> steps;  // if set, exactly
  bool warms_up = true;
};

// Warms up, and then times `step`, which enqueues one step and returns its images. The ranks of
// `group` take the same number of steps.
Pace time_steps(Device& device, Group& group, const Span& span, const std::function<int()>& step);

// Timings of the same work, one after another.
struct Laps {
  Pace pace;          // of all together
  double spread = 0;  // how far the most unusual one lay from that, as a share
};
// For about so many seconds. The work is warmed up once.
Laps time_laps(double seconds, int fewest, const std::function<Pace(const Span&)>& time);

// With a loss scale so low that no step overflows.
Snapshot for_timing(Snapshot start);

// A training step with weights of its own, for measuring.
class StepRig {
 public:
  StepRig(const ModelSpec& spec, const Snapshot& start, const StepRequest& request, Device& device);

  CompiledStep& compiled() { return compiled_; }
  // On random pixels that stay on the device.
  Pace time_alone(const Span& span);
  Laps time_alone_in_laps(double seconds, int fewest);
  // Throws if steps were not finite, as they then skip their update.
  Pace time_with(BenchInput& input, const Span& span);

 private:
  ModelSpec spec_;
  Device& device_;
  CompiledStep compiled_;
  std::uint64_t steps_ = 0;
};

// The seconds of such a step for a rank that has no other to talk to.
double seconds_alone(const ModelSpec& spec, const Snapshot& start, StepRequest request,
                     Device& device, const Span& span);

// Of batches of so many random images, with the judging of their outputs if `scored` is given.
Pace time_classifier(Classifier& classifier, const Preprocessing& input, int rows,
                     const ModelSpec* scored, Device& device, const Span& span);

// Each launch's best time over a few runs of the batch that is loaded, the update's last.
std::vector<LaunchTime> time_launches(Program& program, Group& group, double seconds);

}  // namespace flatout::inline profile
