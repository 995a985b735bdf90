#pragma once

#include "engine/device.h"

// Joining the other ranks of a job, and choosing how gradients are reduced among them.

namespace flatout::inline engine {

// The job that this process was started in, or itself alone. Throws InputError if the options ask
// for ranks that were not started.
Group& join_ranks(const RankOptions& options);

// Passes on only rank 0's messages, and stops all ranks if any is asked to stop. So all ranks must
// ask for that at the same points.
class RankObserver final : public Observer {
 public:
  RankObserver(Observer& observer, Group& group) : observer_(observer), group_(group) {}

  void note(const std::string& message) override;
  void warning(const std::string& message) override;
  void progress(const Progress& progress) override;
  bool stop_requested() override { return group_.any(observer_.stop_requested() ? 1 : 0) != 0; }

 private:
  Observer& observer_;
  Group& group_;
};

struct LinkSpeed {
  double bytes_per_second = 0;  // that one rank sends
  double latency = 0;           // of a sum of one number
};

// The same on all ranks.
LinkSpeed measure_link(Device& device, bool through_host);

// What this rank sends for one part of a step, and for its update.
struct Traffic {
  double part_bytes = 0;
  double update_bytes = 0;
};
Traffic traffic_of(const Graph& graph, const Group::Place& place);

// The plan for `rows` on each rank. It replaces "auto" in the options, and tells the observer.
RankPlan plan_ranks(RankOptions& options, const ModelSpec& spec, const StepSettings& settings,
                    int rows, int parts, Device& device);
// The same without measuring: "auto" counts as allreduce.
RankPlan rank_plan(const RankOptions& options, const Group& group);

}  // namespace flatout::inline engine
