#include "profile/device_peaks.h"

#include <cmath>

#include "flatout/stopwatch.h"
#include "ops/conv.h"
#include "ops/elementwise.h"

namespace flatout::inline profile {
namespace {

// The work and the best time of a graph's one node.
LaunchTime best_run(Graph graph, std::int64_t rows, Backend& backend) {
  graph.values[graph.nodes[0].outputs[0]].storage = Storage::output;
  Program program(graph, backend);
  const State state(backend, graph);
  const DeviceBuffer arena = backend.allocate(program.arena_bytes());
  // Untouched memory would all be the same page.
  const std::vector<std::byte> ones(1 << 20, std::byte{0x30});
  for (std::int64_t at = 0; at < program.arena_bytes(); at += std::ssize(ones)) {
    backend.upload(arena.get() + at, ones.data(),
                   std::min(std::ssize(ones), program.arena_bytes() - at));
  }
  program.bind(state, arena);
  program.set_step({static_cast<std::int32_t>(rows)});
  program.run(Phase::prepare);
  LaunchTime best = program.run_timed(Phase::compute).back();
  for (const Stopwatch watch; watch.seconds() < 0.3;) {
    best.seconds = std::min(best.seconds, program.run_timed(Phase::compute).back().seconds);
  }
  return best;
}

}  // namespace

// Both are sized to take some milliseconds.
void rate_the_device(Device& device, const StepWork& step, Diagnosis& found) {
  Backend& backend = device.backend();
  const NominalRates nominal = backend.nominal_rates();
  const DType dtype = device.target().dtype;
  const std::int64_t width = std::clamp<std::int64_t>(
      round_up(std::llround(std::cbrt(nominal.flops / 1e3)), 64), 64, 4096);
  Graph product;
  product.add(Conv(Window()), "peak",
              {product.declare("x", {dtype, {8, 1, width, width}}, Storage::input),
               product.declare("weight", {dtype, {width, 1, 1, width}}, Storage::input)});
  const LaunchTime multiplied = best_run(product, 8, backend);

  constexpr std::int64_t kRowFloats = 4096;
  const std::int64_t bytes =
      std::min({std::llround(nominal.bytes_per_second / 60), 1LL << 29, device.memory() / 16LL});
  const TensorType large{DType::f32, {divide_up(bytes, kRowFloats * 4), kRowFloats}};
  Graph sum;
  sum.add(Add(), "peak",
          {sum.declare("a", large, Storage::input), sum.declare("b", large, Storage::input)});
  const LaunchTime added = best_run(sum, large.shape[0], backend);

  found.device = backend.description();
  found.flops_per_second = step.flops / step.seconds;
  found.bytes_per_second = step.bytes / step.seconds;
  found.peak_flops_per_second = std::max(
      found.flops_per_second, multiplied.product_share * multiplied.flops / multiplied.seconds);
  found.peak_bytes_per_second = std::max(found.bytes_per_second, added.bytes / added.seconds);
}

}  // namespace flatout::inline profile
