#include "backend/cuda/replay.h"

#include <array>

namespace flatout::cuda {
namespace {

class Replay final : public Executable {
 public:
  Replay(Gpu& gpu, std::vector<Launch> launches) : gpu_(gpu) {
    for (Launch& launch : launches) {
      if (runs_.empty() || runs_.back().launches[0].replayable != launch.replayable) {
        runs_.emplace_back();
      }
      runs_.back().launches.push_back(std::move(launch));
    }
  }

  void enqueue(bool whole_batch) override {
    const int form = whole_batch ? 1 : 0;
    for (Run& run : runs_) {
      Owned<cudaGraphExec_t>& graph = run.graphs[form];
      if (times_run_[form] == 1 && run.launches[0].replayable) graph = capture(run, whole_batch);
      if (graph) {
        const NvtxRange range("graph");
        check(cudaGraphLaunch(graph.get(), gpu_.stream()), "launching a graph");
      } else {
        launch_each(run, whole_batch);
      }
    }
    ++times_run_[form];
  }

 private:
  struct Run {
    std::vector<Launch> launches;
    // For short batches, which have rows to clear, and for whole ones.
    std::array<Owned<cudaGraphExec_t>, 2> graphs;
  };

  static void launch_each(Run& run, bool whole_batch) {
    for (Launch& launch : run.launches) {
      const NvtxRange range(launch.label.c_str());
      launch.args.whole_batch = whole_batch;
      launch.enqueue(launch.args);
    }
  }

  // Capturing runs nothing, so a failure leaves the step still to be done.
  Owned<cudaGraphExec_t> capture(Run& run, bool whole_batch) {
    Owned<cudaGraphExec_t> captured;
    cudaGraph_t graph = nullptr;
    try {
      // In the global mode, another thread's allocation would break the capture.
      check(cudaStreamBeginCapture(gpu_.stream(), cudaStreamCaptureModeThreadLocal), "capturing");
      try {
        launch_each(run, whole_batch);
      } catch (const std::exception&) {
        cudaStreamEndCapture(gpu_.stream(), &graph);
        cudaGetLastError();
        throw;
      }
      check(cudaStreamEndCapture(gpu_.stream(), &graph), "capturing");
      cudaGraphExec_t executable = nullptr;
      check(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph");
      captured = {executable, cudaGraphExecDestroy};
    } catch (const std::exception& error) {
      gpu_.fall_back("steps run launch by launch, not as a CUDA graph", error.what());
    }
    if (graph != nullptr) cudaGraphDestroy(graph);
    return captured;
  }

  Gpu& gpu_;
  std::vector<Run> runs_;
  std::array<std::int64_t, 2> times_run_{};
};

}  // namespace

std::unique_ptr<Executable> make_replay(Gpu& gpu, std::vector<Launch> launches) {
  return std::make_unique<Replay>(gpu, std::move(launches));
}

}  // namespace flatout::cuda
