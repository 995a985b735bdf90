#include "backend/cuda/convolutions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "backend/cuda/engine_candidates.h"
#include "backend/cuda/engine_choices.h"

namespace flatout::cuda {
namespace {

constexpr std::int64_t kUsualWorkspace = 256 << 20;
constexpr int kTimedEngines = 8;
// Engines that compile at run time add a second to every start, so they are for large problems, and
// must be clearly faster.
constexpr int kTimedCompilingEngines = 2;
constexpr std::int64_t kBytesWorthCompiling = 4 << 20;
constexpr double kCompilingHandicap = 1.1;

class TunedConvolution final : public Convolution {
 public:
  TunedConvolution(const ConvProblem& problem, Gpu& gpu, cudnnHandle_t handle,
                   EngineChoices& choices)
      : problem_(problem),
        gpu_(gpu),
        handle_(handle),
        choices_(choices),
        candidates_(problem, handle),
        tensor_bytes_(TensorType{problem.dtype, problem.x}.bytes() +
                      TensorType{problem.dtype, problem.y}.bytes()) {
    const std::int64_t most = kUsualWorkspace + 2 * tensor_bytes_;
    plan_ = first_plan(most);
    if (!plan_) plan_ = first_plan(static_cast<std::int64_t>(gpu.properties().totalGlobalMem));
    if (!plan_) give_up(candidates_.last_refusal);
    // Enough for all that will be timed, and the same whatever has been timed before, so that the
    // memory plan is too.
    workspace_ = std::max(plan_->engine.workspace, std::min(kUsualWorkspace, tensor_bytes_));
    for_each_contender(most, [&](const Engine& engine) {
      workspace_ = std::max(workspace_, engine.workspace);
      return true;
    });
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
    if (!chosen_ && !take_earlier_choice()) choose_fastest(pack);
    chosen_ = true;
    execute(*plan_, pack);
  }

 private:
  [[noreturn]] void give_up(const std::string& cause) const {
    throw CudaError(fmt::format("cuDNN has no engine for the {}: {}", problem_.describe(), cause));
  }

  void execute(const Plan& plan, const Descriptor& pack) const {
    check(cudnn().cudnnBackendExecute(handle_, plan.descriptor.get(), pack.get()), "convolving");
  }

  // It shows that the problem can be solved, which should not take a compilation.
  std::optional<Plan> first_plan(std::int64_t most_workspace) {
    for (auto one = candidates_.next(0); one; one = candidates_.next(one->candidate + 1)) {
      if (one->compiles) continue;
      std::optional<Plan> plan = candidates_.plan(*one);
      if (plan && plan->engine.workspace <= most_workspace) return plan;
    }
    return std::nullopt;
  }

  // Offers the likeliest engines, until `take` has accepted enough.
  template <class Take>
  void for_each_contender(std::int64_t most_workspace, const Take& take) {
    int compiling = tensor_bytes_ >= kBytesWorthCompiling ? kTimedCompilingEngines : 0;
    int precompiled = kTimedEngines;
    for (auto one = candidates_.next(0); one && precompiled > 0;
         one = candidates_.next(one->candidate + 1)) {
      if (one->workspace > most_workspace || (one->compiles && compiling-- <= 0)) continue;
      if (take(*one) && !one->compiles) --precompiled;
    }
  }

  std::optional<Plan> plan_within_workspace(const Engine& engine) {
    if (engine.candidate == plan_->engine.candidate) return plan_;
    std::optional<Plan> plan = candidates_.plan(engine);
    return plan && plan->engine.workspace <= workspace_ ? plan : std::nullopt;
  }

  bool take_earlier_choice() {
    const std::optional<int> known = choices_.find(problem_.describe());
    const std::optional<Engine> engine = known ? candidates_.next(*known) : std::nullopt;
    const std::optional<Plan> plan =
        engine && engine->candidate == known ? plan_within_workspace(*engine) : std::nullopt;
    if (plan) plan_ = plan;
    return plan.has_value();
  }

  // On the real tensors: the result is overwritten, never added to, so that does no harm.
  void choose_fastest(const Descriptor& pack) {
    constexpr int kRuns = 2;
    double best = HUGE_VAL;
    std::string times;
    std::string failure = "none can be planned";
    for_each_contender(workspace_, [&](const Engine& engine) {
      const std::optional<Plan> plan = plan_within_workspace(engine);
      times += fmt::format("{}engine {}{} ", times.empty() ? "" : ", ", engine.index,
                           engine.compiles ? " (compiled)" : "");
      try {
        if (!plan) throw CudaError(candidates_.last_refusal);
        execute(*plan, pack);
        const double seconds = gpu_.time([&] {
          for (int run = 0; run < kRuns; ++run) execute(*plan, pack);
        });
        const double cost = seconds * (engine.compiles ? kCompilingHandicap : 1);
        if (cost < best) plan_ = plan;
        best = std::min(best, cost);
        times += fmt::format("{:.0f} us", 1e6 * seconds / kRuns);
        return true;
      } catch (const CudaError& error) {
        failure = error.what();
        times += "refused";
        return false;
      }
    });
    if (best == HUGE_VAL) give_up(failure);
    choices_.add(problem_.describe(), plan_->engine.candidate,
                 fmt::format("took engine {} of: {}", plan_->engine.index, times));
  }

  ConvProblem problem_;
  Gpu& gpu_;
  cudnnHandle_t handle_;
  EngineChoices& choices_;
  EngineCandidates candidates_;
  std::int64_t tensor_bytes_;
  std::optional<Plan> plan_;
  std::int64_t workspace_ = 0;
  bool chosen_ = false;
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
