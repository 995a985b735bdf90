#pragma once

#include "graph/op.h"
#include "ops/window.h"

namespace flatout {

// y = conv(x, weight) + bias + residual, then ReLU. The weight is [K, size, size, C].
struct Conv final : Op {
  enum Input { kX, kWeight, kBias, kResidual };  // the last two are optional
  enum Output { kY, kMean, kVariance };          // the last two with `moments`

  Window window;
  bool relu = false;
  bool moments = false;  // also does the work of Moments on y

  explicit Conv(Window shape) : window(shape) {}
  std::string_view name() const override { return "conv"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// dx = the gradient for Conv's x, plus residual, zeroed where the gate is not positive.
// Given the input and moments of the batch norm that made x, it also does the work of
// BatchNormParameterGrad on dx.
struct ConvDataGrad final : Op {
  enum Input { kDy, kWeight, kResidual, kGate, kNormX, kMean, kVariance };  // two are required
  enum Output { kDx, kDScale, kDShift };

  Window window;
  Shape x_shape;
  float epsilon = 0;

  ConvDataGrad(Window shape, Shape x) : window(shape), x_shape(std::move(x)) {}
  std::string_view name() const override { return "conv_data_grad"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

struct ConvWeightGrad final : Op {
  enum Input { kX, kDy };

  Window window;

  explicit ConvWeightGrad(Window shape) : window(shape) {}
  std::string_view name() const override { return "conv_weight_grad"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

}  // namespace flatout
