#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

// y = (x - mean) / sqrt(variance + epsilon) * scale + shift, with the moments of each pixel's own
// channels.
struct LayerNorm final : Op {
  enum Input { kX, kScale, kShift };
  float epsilon;

  explicit LayerNorm(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "layer_norm"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool works_by_position(const Operands& /*inputs*/) const override { return true; }
  void differentiate(Derivation& derivation) const override;
};

// All three gradients, with a residual added to dx. It takes the moments of x again, which costs
// little once a pixel has been read.
struct LayerNormGrad final : Op {
  enum Input { kX, kScale, kDy, kResidual };  // the last is optional
  enum Output { kDx, kDScale, kDShift };
  float epsilon;

  explicit LayerNormGrad(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "layer_norm_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
