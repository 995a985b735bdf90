#pragma once

#include <array>
#include <memory>

#include "backend/cuda/conv_problem.h"
#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// One problem's cuDNN engines.
class Convolution {
 public:
  using Tensors = std::array<const void*, ConvProblem::kTensors>;

  virtual ~Convolution() = default;
  virtual std::int64_t workspace_bytes() const = 0;
  // The first call times the likeliest engines, unless an earlier run has, and so waits for the
  // device. It throws CudaError if none works.
  virtual void enqueue(const Tensors& tensors, void* workspace) = 0;
};

// Plans each problem once.
class Convolutions {
 public:
  virtual ~Convolutions() = default;
  // Throws CudaError if there is no engine.
  virtual std::shared_ptr<Convolution> plan(const ConvProblem& problem) = 0;
};

// `setting` names the card, the driver and cuDNN.
std::unique_ptr<Convolutions> open_cudnn(Gpu& gpu, const std::string& setting);
std::string cudnn_version();

}  // namespace flatout::cuda
