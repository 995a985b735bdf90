#include "backend/cuda/engine_candidates.h"

#include <algorithm>
#include <array>

#include "backend/cuda/conv_graph.h"

namespace flatout::cuda {
namespace {

bool is_accurate(const Descriptor& engine, const ConvProblem& problem) {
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
  return true;
}

bool compiles(const Descriptor& engine) {
  return std::ranges::count(engine.values<cudnnBackendBehaviorNote_t>(
                                CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                CUDNN_BEHAVIOR_NOTE_TYPE_COUNT),
                            CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

std::int64_t number_in(const Descriptor& descriptor, Descriptor::Name name) {
  return descriptor.values<std::int64_t>(name, CUDNN_TYPE_INT64, 1).at(0);
}

// A hint that not every engine gives. The plan has the last word.
std::int64_t likely_workspace(const Descriptor& config) {
  try {
    return number_in(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE);
  } catch (const CudaError&) {
    return 0;
  }
}

}  // namespace

EngineCandidates::EngineCandidates(const ConvProblem& problem, cudnnHandle_t handle)
    : problem_(problem), handle_(handle), graph_(conv_graph(problem, handle)) {}

std::optional<Engine> EngineCandidates::next(int first) {
  for (int candidate = std::max(first, 0); reaches(candidate); ++candidate) {
    try {
      const Descriptor& config = configs_[candidate];
      const Descriptor engine =
          config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
      if (!is_accurate(engine, problem_)) continue;
      return Engine{candidate, number_in(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX), compiles(engine),
                    likely_workspace(config)};
    } catch (const CudaError& error) {
      last_refusal = error.what();
    }
  }
  return std::nullopt;
}

std::optional<Plan> EngineCandidates::plan(Engine engine) {
  try {
    const Descriptor plan =
        Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
            .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
            .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configs_[engine.candidate]})
            .finalize();
    engine.workspace = number_in(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (engine.workspace >= 0) return Plan{engine, plan};
  } catch (const CudaError& error) {
    last_refusal = error.what();
  }
  return std::nullopt;
}

bool EngineCandidates::reaches(int candidate) {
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

}  // namespace flatout::cuda
