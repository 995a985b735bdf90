#pragma once

#include "graph/op.h"
#include "ops/clamp.h"
#include "ops/window.h"

namespace flatout::inline ops {

// BatchNorm and then MaxPool, as one op. Batch norm keeps or reverses the order within a channel,
// so the winners can be picked first. Only they are then normalised, and only they enter the
// gradients of scale and shift. A back end that has this op must have its gradient op too.
struct NormMaxPool final : Op {
  enum Input { kX, kMean, kVariance, kScale, kShift };  // as for BatchNorm
  enum Output { kY, kWinners, kPicked };                // the last is x at the winners

  Window window;
  float epsilon;
  Clamp clamp = Clamp::none;

  NormMaxPool(Window shape, float floor) : window(shape), epsilon(floor) {}
  std::string_view name() const override { return "norm_max_pool"; }
  std::string attributes() const override { return with_clamp(window.describe(), clamp); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// MaxPoolGrad and then BatchNormDataGrad, whose inputs it takes, with dy still pooled.
struct NormMaxPoolGrad final : Op {
  enum Input { kX, kMean, kVariance, kScale, kDy, kDScale, kDShift, kWinners };

  Window window;
  float epsilon;

  NormMaxPoolGrad(Window shape, float floor) : window(shape), epsilon(floor) {}
  std::string_view name() const override { return "norm_max_pool_grad"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
