#pragma once

#include <string>

#include "graph/tensor_type.h"
#include "ops/window.h"

namespace flatout::cuda {

// One convolution as cuDNN sees it.
struct ConvProblem {
  enum class Direction { forward, data_gradient, weight_gradient };
  // Of which one is the result. They are also the tensors' ids in cuDNN.
  enum Tensor { kX, kWeight, kY, kBias, kResidual, kTensors };

  Direction direction = Direction::forward;
  DType dtype = DType::f32;
  bool tf32 = false;
  Shape x;
  Shape y;
  Window window;
  int groups = 1;
  // Fused into the forward direction. The other two need the bias, which is of `dtype`.
  bool bias = false;
  bool residual = false;
  bool relu = false;

  Shape weight() const { return {y[3], window.size, window.size, x[3] / groups}; }
  std::string describe() const;
};

}  // namespace flatout::cuda
