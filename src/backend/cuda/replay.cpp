#include "backend/cuda/replay.h"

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

  void enqueue() override {
    for (Run& run : runs_) {
      if (times_run_ == 1 && run.launches[0].replayable) capture(run);
      if (run.graph) {
        const NvtxRange range("graph");
        check(cudaGraphLaunch(run.graph.get(), gpu_.stream()), "launching a graph");
      } else {
        launch_each(run);
      }
    }
    ++times_run_;
  }

 private:
  struct Run {
    std::vector<Launch> launches;
    Owned<cudaGraphExec_t> graph;
  };

  static void launch_each(const Run& run) {
    for (const Launch& launch : run.launches) {
      const NvtxRange range(launch.label.c_str());
      launch.enqueue(launch.args);
    }
  }

  // Capturing runs nothing, so a failure leaves the step still to be done.
  void capture(Run& run) {
    cudaGraph_t graph = nullptr;
    try {
      // In the global mode, another thread's allocation would break the capture.
      check(cudaStreamBeginCapture(gpu_.stream(), cudaStreamCaptureModeThreadLocal), "capturing");
      try {
        launch_each(run);
      } catch (const std::exception&) {
        cudaStreamEndCapture(gpu_.stream(), &graph);
        cudaGetLastError();
        throw;
      }
      check(cudaStreamEndCapture(gpu_.stream(), &graph), "capturing");
      cudaGraphExec_t executable = nullptr;
      check(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph");
      run.graph = {executable, cudaGraphExecDestroy};
    } catch (const std::exception& error) {
      gpu_.fall_back("steps run launch by launch, not as a CUDA graph", error.what());
    }
    if (graph != nullptr) cudaGraphDestroy(graph);
  }

  Gpu& gpu_;
  std::vector<Run> runs_;
  std::int64_t times_run_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_replay(Gpu& gpu, std::vector<Launch> launches) {
  return std::make_unique<Replay>(gpu, std::move(launches));
}

}  // namespace flatout::cuda
