// Times each of ResNet-50's convolution shapes at batch 32, in each direction, by turns with
// oneDNN. Rates count the products of the direct method, so Winograd can pass the FMA peak.

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/simd/tiles.h"
#include "base/machine.h"
#include "flatout/stopwatch.h"
#include "onednn_conv.h"
#include "ops/conv.h"
#include "runtime/program.h"

namespace flatout {
namespace {

constexpr int kBatch = 32;

struct ConvCase {
  int side;
  int channels;
  int filters;
  int size;
  int stride;
};

std::vector<ConvCase> resnet50_shapes() {
  std::vector<ConvCase> cases{{224, 3, 64, 7, 2}, {56, 64, 64, 1, 1}};
  for (int side = 56, width = 64; side >= 7; side /= 2, width *= 2) {
    if (side < 56) {
      cases.insert(cases.end(), {{2 * side, 2 * width, width, 1, 1},
                                 {2 * side, width, width, 3, 2},
                                 {2 * side, 2 * width, 4 * width, 1, 2}});
    }
    cases.insert(cases.end(), {{side, width, width, 3, 1},
                               {side, width, 4 * width, 1, 1},
                               {side, 4 * width, width, 1, 1}});
  }
  return cases;
}

double seconds_of(const std::function<void()>& run) {
  // The other library's threads go on polling for a moment after their work.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const Stopwatch watch;
  run();
  return watch.seconds();
}

// The register tile on operands that stay in the first-level cache: the most that FMAs give here.
double peak_flops(ThreadPool& pool) {
  constexpr int kDepth = 96;
  constexpr int kRepeats = 100'000;
  const int width = cpu::panel_shape().width;
  const auto spin = [&](std::int64_t /*task*/, int /*worker*/) {
    const std::vector<float> operand(kDepth * std::max(width, cpu::kTileRows), 0.5F);
    std::vector<float> result(cpu::kTileRows * width);
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      cpu::multiply({operand.data(), kDepth, 1, operand.data(), 0, result.data(), width,
                     cpu::kTileRows, width, kDepth, false});
    }
  };
  double best = 1e9;
  for (int round = 0; round < 5; ++round) {
    best = std::min(best, seconds_of([&] { pool.parallel_for(pool.size(), spin); }));
  }
  return 2.0 * cpu::kTileRows * width * kDepth * kRepeats * pool.size() / best;
}

// Our time includes packing the weights, as it does in training.
template <class OpType>
std::function<void()> our_convolution(Backend& backend, const OpType& op, const Shape& first,
                                      const Shape& second) {
  Graph graph;
  const std::vector<ValueId> inputs{graph.declare("first", {DType::f32, first}, Storage::input),
                                    graph.declare("second", {DType::f32, second}, Storage::input)};
  graph.add(op, "timed", inputs);
  const auto program = std::make_shared<Program>(graph, backend);
  program->bind(State(backend, graph), backend.allocate(program->arena_bytes()));
  program->set_step({kBatch});
  for (const ValueId input : inputs) {
    const std::vector<float> values(graph.type(input).elements(), 0.5F);
    program->write(input, values.data(), graph.type(input).shape[0]);
  }
  return [program] { program->run(Phase::compute); };
}

void run() {
  ThreadPool pool(resolve_threads(0));
  const auto backend = make_cpu_backend(pool);
  fmt::print("{}; tile in cache: {:.1f} GFLOP/s\n", backend->description(), peak_flops(pool) / 1e9);
  fmt::print("GFLOP/s, flatout / oneDNN      forward    data gradient  weight gradient\n");
  for (const ConvCase& layer : resnet50_shapes()) {
    const Window window{layer.size, layer.stride, layer.size / 2};
    const Shape x{kBatch, layer.side, layer.side, layer.channels};
    const Shape y = window.slide_over(x, layer.filters);
    const Shape weight{layer.filters, layer.size, layer.size, layer.channels};
    const double gigaflops = 2e-9 * static_cast<double>(y[0] * y[1] * y[2]) *
                             static_cast<double>(TensorType{DType::f32, weight}.elements());
    const std::array ours{our_convolution(*backend, Conv(window), x, weight),
                          our_convolution(*backend, ConvDataGrad(window, x), y, weight),
                          our_convolution(*backend, ConvWeightGrad(window), x, y)};
    const auto theirs = onednn_convolutions(x, y, window);
    fmt::print("{0:3}px {1:4}>{2:<4} {3}x{3}/{4}", layer.side, layer.channels, layer.filters,
               layer.size, layer.stride);
    for (std::size_t direction = 0; direction < ours.size(); ++direction) {
      if (direction == 1 && layer.channels == 3) {  // nobody needs the gradient of the pixels
        fmt::print("{:17}", "");
        continue;
      }
      std::array<double, 2> best{1e9, 1e9};
      for (int round = 0; round < 3; ++round) {
        best[0] = std::min(best[0], seconds_of(ours[direction]));
        best[1] = std::min(best[1], seconds_of(theirs[direction]));
      }
      fmt::print("{:9.1f} / {:5.1f}", gigaflops / best[0], gigaflops / best[1]);
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace flatout

int main() {
  try {
    flatout::run();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
