#include "backend/cuda/convolutions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "backend/cuda/conv_graph.h"
#include "backend/cuda/engine_choices.h"

namespace flatout::cuda {
namespace {

constexpr std::int64_t kUsualWorkspace = 256 << 20;
constexpr int kTimedEngines = 8;

struct Plan {
  int candidate;
  Descriptor descriptor;
  std::int64_t workspace;
};

bool is_acceptable(const Descriptor& config, const ConvProblem& problem) {
  const Descriptor engine =
      config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
  for (const auto note : engine.values<cudnnBackendNumericalNote_t>(
           CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
           CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
    // fp32 would get TF32 unasked, and the others round more than the precision promises.
    const bool tf32 = note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && problem.dtype == DType::f32;
    if ((tf32 && !problem.tf32) || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
        note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
        note == CUDNN_NUMERICAL_NOTE_FFT || note == CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6 ||
        note == CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13) {
      return false;
    }
  }
  // Those take a second each to plan.
  return std::ranges::count(engine.values<cudnnBackendBehaviorNote_t>(
                                CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                CUDNN_BEHAVIOR_NOTE_TYPE_COUNT),
                            CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

// The engines that the heuristics propose, best first, and then those that they fall back on.
class Candidates {
 public:
  Candidates(const ConvProblem& problem, cudnnHandle_t handle)
      : problem_(problem), handle_(handle), graph_(conv_graph(problem, handle)) {}

  // The first usable one from number `first` on.
  std::optional<Plan> plan_from(int first, std::int64_t most_workspace) {
    for (int candidate = std::max(first, 0); reaches(candidate); ++candidate) {
      try {
        if (!is_acceptable(configs_[candidate], problem_)) continue;
        const Descriptor plan =
            Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
                .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configs_[candidate]})
                .finalize();
        const std::int64_t workspace =
            plan.values<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1)
                .at(0);
        if (workspace >= 0 && workspace <= most_workspace) return Plan{candidate, plan, workspace};
      } catch (const CudaError& error) {
        last_refusal = error.what();
      }
    }
    return std::nullopt;
  }

  std::string last_refusal = "none is proposed";

 private:
  bool reaches(int candidate) {
    constexpr std::array kModes{CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    while (candidate >= std::ssize(configs_) && modes_asked_ < kModes.size()) {
      try {
        const std::vector<Descriptor> more =
            Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph_})
                .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, kModes[modes_asked_])
                .finalize()
                .children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        configs_.insert(configs_.end(), more.begin(), more.end());
      } catch (const CudaError& error) {
        last_refusal = error.what();
      }
      ++modes_asked_;
    }
    return candidate < std::ssize(configs_);
  }

  ConvProblem problem_;
  cudnnHandle_t handle_;
  Descriptor graph_;
  std::vector<Descriptor> configs_;
  std::size_t modes_asked_ = 0;
};

class TunedConvolution final : public Convolution {
 public:
  TunedConvolution(const ConvProblem& problem, Gpu& gpu, cudnnHandle_t handle,
                   EngineChoices& choices)
      : problem_(problem),
        gpu_(gpu),
        handle_(handle),
        choices_(choices),
        candidates_(problem, handle) {
    const std::int64_t tensor_bytes =
        TensorType{problem.dtype, problem.x}.bytes() + TensorType{problem.dtype, problem.y}.bytes();
    const std::int64_t most = kUsualWorkspace + 2 * tensor_bytes;
    const std::optional<int> known = choices.find(problem.describe());
    if (known) plan_ = candidates_.plan_from(*known, most);
    timed_before_ = plan_ && plan_->candidate == known;
    if (!timed_before_) plan_ = candidates_.plan_from(0, most);
    if (!plan_)
      plan_ = candidates_.plan_from(0, static_cast<std::int64_t>(gpu.properties().totalGlobalMem));
    if (!plan_) give_up(candidates_.last_refusal);
    // The same whatever has been timed before, so that the memory plan is too.
    workspace_ = std::max(plan_->workspace, std::min(kUsualWorkspace, tensor_bytes));
  }

  std::int64_t workspace_bytes() const override { return workspace_; }

  void enqueue(const Tensors& tensors, void* workspace) override {
    std::vector<std::int64_t> ids;
    std::vector<const void*> addresses;
    for (int id = 0; id < std::ssize(tensors); ++id) {
      if (tensors[id] == nullptr) continue;
      ids.push_back(id);
      addresses.push_back(tensors[id]);
    }
    const Descriptor pack =
        Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
            .finalize();
    if (!timed_before_) choose_fastest(pack);
    execute(*plan_, pack);
  }

 private:
  [[noreturn]] void give_up(const std::string& cause) const {
    throw CudaError(fmt::format("cuDNN has no engine for the {}: {}", problem_.describe(), cause));
  }

  void execute(const Plan& plan, const Descriptor& pack) const {
    check(cudnn().cudnnBackendExecute(handle_, plan.descriptor.get(), pack.get()), "convolving");
  }

  // On the real tensors: the result is overwritten, never added to, so that does no harm.
  void choose_fastest(const Descriptor& pack) {
    double best = HUGE_VAL;
    int timed = 0;
    std::string failure;
    for (auto plan = plan_; plan; plan = candidates_.plan_from(plan->candidate + 1, workspace_)) {
      try {
        execute(*plan, pack);
        const double seconds = gpu_.time([&] {
          execute(*plan, pack);
          execute(*plan, pack);
        });
        if (seconds < best) plan_ = plan;
        best = std::min(best, seconds);
        if (++timed == kTimedEngines) break;
      } catch (const CudaError& error) {
        failure = error.what();
      }
    }
    if (timed == 0) give_up(failure);
    choices_.add(problem_.describe(), plan_->candidate);
    timed_before_ = true;
  }

  ConvProblem problem_;
  Gpu& gpu_;
  cudnnHandle_t handle_;
  EngineChoices& choices_;
  Candidates candidates_;
  std::optional<Plan> plan_;
  std::int64_t workspace_ = 0;
  bool timed_before_ = false;
};

class Cudnn final : public Convolutions {
 public:
  Cudnn(Gpu& gpu, const std::string& setting) : gpu_(gpu), choices_(setting) {
    cudnnHandle_t handle = nullptr;
    check(cudnn().cudnnCreate(&handle), "starting");
    handle_ = {handle, cudnn().cudnnDestroy};
    check(cudnn().cudnnSetStream(handle, gpu.stream()), "starting");
  }

  std::shared_ptr<Convolution> plan(const ConvProblem& problem) override {
    std::shared_ptr<Convolution>& known = planned_[problem.describe()];
    if (!known) known = std::make_shared<TunedConvolution>(problem, gpu_, handle_.get(), choices_);
    return known;
  }

 private:
  Gpu& gpu_;
  EngineChoices choices_;
  Owned<cudnnHandle_t> handle_;
  std::map<std::string, std::shared_ptr<Convolution>> planned_;
};

}  // namespace

std::unique_ptr<Convolutions> open_cudnn(Gpu& gpu, const std::string& setting) {
  return std::make_unique<Cudnn>(gpu, setting);
}

std::string cudnn_version() {
  const std::size_t version = cudnn().cudnnGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace flatout::cuda
