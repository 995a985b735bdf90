#pragma once

#include <optional>

#include "backend/cuda/conv_problem.h"
#include "backend/cuda/cudnn_api.h"

namespace flatout::cuda {

struct Engine {
  int candidate;       // its place among those that cuDNN proposes
  std::int64_t index;  // cuDNN's own number for it
  bool compiles;       // at run time, which takes about a second
  std::int64_t workspace;
};

struct Plan {
  Engine engine;
  Descriptor descriptor;
};

// The engines that the heuristics propose for a problem, best first, and then those that they fall
// back on. Those that round more than the precision promises are left out.
class EngineCandidates {
 public:
  EngineCandidates(const ConvProblem& problem, cudnnHandle_t handle);

  // The first from number `first` on. It costs far less than a plan.
  std::optional<Engine> next(int first);
  // Nothing if cuDNN refuses.
  std::optional<Plan> plan(Engine engine);

  std::string last_refusal = "none is proposed";

 private:
  bool reaches(int candidate);

  ConvProblem problem_;
  cudnnHandle_t handle_;
  Descriptor graph_;
  std::vector<Descriptor> configs_;
  std::size_t modes_asked_ = 0;
};

}  // namespace flatout::cuda
