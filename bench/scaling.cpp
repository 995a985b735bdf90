// Usage: scaling NETWORK train|infer BATCH_SIZE [THREADS...]
//
// Computes the best efficiency that a step can have on more threads than this machine has. Each
// kernel is prepared for that many, its tasks are timed one after another, and they are then dealt
// to the thread that is free first. Memory bandwidth is taken to grow with the threads.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "engine/step_graph.h"
#include "flatout/stopwatch.h"
#include "profile/bench_input.h"
#include "runtime/program.h"

namespace flatout {
namespace {

// To start a loop on many threads and to learn that all are done.
constexpr double kLoopSeconds = 2e-6;
constexpr int kRounds = 3;

// A CPU back end that keeps the time which its work would take on so many threads.
class Machine {
 public:
  explicit Machine(int threads)
      : pool_(threads, [this](std::int64_t tasks, const auto& run) { deal(tasks, run); }),
        backend_(make_cpu_backend(pool_, true)) {}

  Backend& backend() { return *backend_; }
  int threads() const { return pool_.size(); }

  double seconds_of(const Kernel& kernel, const KernelArgs& args, bool packs) {
    saved_ = 0;
    const Stopwatch watch;
    if (packs && kernel.packing) kernel.packing->enqueue(args);
    kernel.enqueue(args);
    return watch.seconds() - saved_;
  }

 private:
  void deal(std::int64_t tasks, const std::function<void(std::int64_t)>& run) {
    const Stopwatch whole;
    std::vector<double> busy(threads());
    for (std::int64_t task = 0; task < tasks; ++task) {
      const Stopwatch watch;
      run(task);
      const double seconds = watch.seconds();
      *std::ranges::min_element(busy) += seconds;
    }
    saved_ += whole.seconds() - std::ranges::max(busy) - kLoopSeconds;
  }

  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
  double saved_ = 0;
};

// Of one node, on each machine. They take turns.
std::vector<double> time_node(const Signature& node, int samples, bool trains,
                              std::vector<std::unique_ptr<Machine>>& machines) {
  std::vector<DeviceBuffer> buffers;
  const auto memory = [&](std::int64_t bytes, DType dtype) -> void* {
    std::byte* start = buffers.emplace_back(machines[0]->backend().allocate(bytes)).get();
    if (dtype == DType::f32) std::fill_n(reinterpret_cast<float*>(start), bytes / 4, 0.01F);
    if (dtype == DType::i32) std::fill_n(reinterpret_cast<std::int32_t*>(start), bytes / 4, 1);
    return start;
  };
  const StepValues step{.samples = samples};
  KernelArgs args{.step = &step};
  for (int position = 0; position < node.inputs.size(); ++position)
    args.inputs.push_back(node.inputs.has(position)
                              ? memory(node.inputs[position].bytes(), node.inputs[position].dtype)
                              : nullptr);
  for (const TensorType& type : node.outputs)
    args.outputs.push_back(memory(type.bytes(), type.dtype));

  std::vector<Kernel> kernels;
  std::int64_t scratch = 0;
  std::int64_t packed = 0;
  for (const auto& machine : machines) {
    const Kernel& kernel = kernels.emplace_back(machine->backend().prepare(node));
    scratch = std::max(scratch, kernel.scratch_bytes);
    packed = std::max(packed, kernel.packing ? kernel.packing->bytes : 0);
  }
  args.scratch = memory(scratch, DType::f32);
  args.packed = memory(packed, DType::f32);

  std::vector<double> best(machines.size(), HUGE_VAL);
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t index = 0; index < machines.size(); ++index)
      best[index] =
          std::min(best[index], machines[index]->seconds_of(kernels[index], args, trains));
  }
  return best;
}

std::string kind_of(const Signature& node) {
  std::string kind = fmt::format("{} {}", node.op.name(), node.op.attributes());
  for (int position = 0; position < std::min(node.inputs.size(), 8); ++position)
    kind += ' ' + (node.inputs.has(position) ? to_string(node.inputs[position].shape) : "-");
  return kind;
}

void study(const std::string& network, bool trains, int batch, const std::vector<int>& threads) {
  std::vector<std::unique_ptr<Machine>> machines;
  for (const int count : threads) machines.push_back(std::make_unique<Machine>(count));
  Observer quiet;
  const ModelSpec spec = model_to_measure(network, "", {}, quiet).spec;
  const Target target{true, support_of(machines[0]->backend())};
  const Graph graph = trains ? build_step_graph(spec, batch, {}, target).forward.graph
                             : build_inference_graph(spec, batch, target).graph;

  std::map<std::string, std::vector<double>> once;
  std::map<std::string, int> counts;
  for (const Node& node : graph.nodes) {
    if (node.phase == Phase::prepare) continue;
    const Signature signature = graph.signature(node);
    if (counts[kind_of(signature)]++ == 0)
      once[kind_of(signature)] = time_node(signature, batch, trains, machines);
  }

  for (std::size_t index = 1; index < machines.size(); ++index) {
    double alone = 0;
    double shared = 0;
    std::multimap<double, std::string, std::greater<>> losses;
    for (const auto& [kind, seconds] : once) {
      alone += counts[kind] * seconds[0];
      shared += counts[kind] * seconds[index] * threads[index];
      losses.emplace(counts[kind] * (seconds[index] * threads[index] - seconds[0]), kind);
    }
    fmt::print("{} threads: a computed efficiency of {:.1f}%. The largest losses:\n",
               threads[index], 100 * alone / shared);
    for (int shown = 0; const auto& [lost, kind] : losses) {
      if (shown++ < 10)
        fmt::print("  {:4.1f}%  {} x {}\n", 100 * lost / shared, counts[kind], kind);
    }
  }
}

}  // namespace
}  // namespace flatout

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words.size() < 3)
      throw std::runtime_error("usage: scaling NETWORK train|infer BATCH_SIZE [THREADS...]");
    std::vector<int> threads{1};
    for (std::size_t index = 3; index < words.size(); ++index)
      threads.push_back(std::stoi(words[index]));
    if (threads.size() == 1) threads = {1, 16, 64};
    flatout::study(words[0], words[1] == "train", std::stoi(words[2]), threads);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
