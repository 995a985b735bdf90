#include "engine/ranks.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/modules.h"
#include "flatout/launch.h"
#include "flatout/stopwatch.h"
#include "flatout/text.h"
#include "options/checks.h"
#include "options/flag_values.h"

namespace flatout::inline engine {
namespace {

// What a way of communicating costs a step, arithmetic included.
double cost_of(const Graph& graph, int parts, const LinkSpeed& link, Device& device) {
  double flops = 0;
  for (const Node& node : graph.nodes) flops += node.op->flops(graph.signature(node).inputs);
  const Traffic traffic = traffic_of(graph, device.group().place());
  const int cores = device.backend().is_host() ? device.context().pool.size() : 1;
  return (parts * traffic.part_bytes + traffic.update_bytes) / link.bytes_per_second +
         parts * flops / (cores * device.backend().nominal_rates().flops);
}

}  // namespace

Group& join_ranks(const RankOptions& options) {
  check_options(options);
  if (options.ranks > 1 && !started_as_a_rank()) {
    reject("{0} ranks were asked for, but this is one process; start it with `mpirun -np {0}`",
           options.ranks);
  }
  try {
    Group& group = whole_job();
    group.set_deadline(parse_seconds(options.rank_timeout, "rank-timeout"));
    return group;
  } catch (const Unavailable& error) {
    reject("several ranks need Open MPI: {}", error.what());
  }
}

void RankObserver::note(const std::string& message) {
  if (group_.is_leader()) observer_.note(message);
}

void RankObserver::warning(const std::string& message) {
  if (group_.is_leader()) observer_.warning(message);
}

void RankObserver::progress(const Progress& progress) {
  if (group_.is_leader()) observer_.progress(progress);
}

LinkSpeed measure_link(Device& device, bool through_host) {
  constexpr std::int64_t kMostElements = 4 << 20;
  constexpr double kEnoughSeconds = 0.1;
  Group& group = device.group();
  Communicator& link = *device.connect(through_host).communicator;
  const DeviceBuffer buffer = device.backend().allocate(kMostElements * sizeof(float));
  const auto best_of = [&](int tries, std::int64_t elements) {
    double best = HUGE_VAL;
    while (tries-- > 0) {
      const Stopwatch watch;
      link.all_reduce(buffer.get(), elements, DType::f32);
      link.join();
      device.backend().synchronize();
      best = std::min(best, watch.seconds());
    }
    return group.broadcast(best);
  };
  const double latency = best_of(20, group.size());
  for (std::int64_t elements = kMostElements / 64;; elements *= 4) {
    const double seconds = best_of(3, elements);
    if (seconds < kEnoughSeconds && elements < kMostElements) continue;
    return {AllReduce().bytes_sent(Operands({TensorType{DType::f32, {elements}}}), group.place()) /
                seconds,
            latency};
  }
}

Traffic traffic_of(const Graph& graph, const Group::Place& place) {
  Traffic traffic;
  for (const Node& node : graph.nodes) {
    const auto* op = node.as<Collective>();
    if (op == nullptr) continue;
    (node.phase == Phase::update ? traffic.update_bytes : traffic.part_bytes) +=
        op->bytes_sent(graph.signature(node).inputs, place);
  }
  return traffic;
}

RankPlan rank_plan(const RankOptions& options, const Group& group) {
  return {group.rank(), group.size(), comm_named(options.comm), options.compress_gradients,
          options.sync_batch_norm};
}

RankPlan plan_ranks(RankOptions& options, const ModelSpec& spec, const StepSettings& settings,
                    int rows, int parts, Device& device) {
  Group& group = device.group();
  std::string reason;
  if (options.comm == "auto") {
    const LinkSpeed link = measure_link(device, false);
    const auto cost_with = [&](Comm comm) {
      StepSettings tried = settings;
      tried.ranks = rank_plan(options, group);
      tried.ranks.comm = comm;
      return cost_of(build_step_graph(spec, rows, tried, device.target()).forward.graph, parts,
                     link, device);
    };
    // Only all-reduce and factors overlap with the backward pass, so the others cannot be quicker.
    options.comm = group.broadcast(cost_with(Comm::factors) < cost_with(Comm::allreduce))
                       ? "factors"
                       : "allreduce";
    reason = fmt::format(", chosen for a link of {}/s",
                         format_bytes(static_cast<std::int64_t>(link.bytes_per_second)));
  }
  device.context().observer.note(
      fmt::format("Ranks: {}, with --comm {}{}", group.size(), options.comm, reason));
  return rank_plan(options, group);
}

}  // namespace flatout::inline engine
