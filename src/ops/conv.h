#pragma once

#include "graph/op.h"
#include "ops/clamp.h"
#include "ops/window.h"

namespace flatout::inline ops {

// y = conv(x, weight) + bias + residual, then the clamp. The weight is [K, size, size,
// C / groups]: channels and filters are cut into groups, and a filter sees only its own.
// Given NormTerms, x first goes through that batch norm and the clamp `before`.
struct Conv final : Op {
  enum Input { kX, kWeight, kBias, kResidual, kTerms };  // two are required
  enum Output { kY, kMean, kVariance };                  // the last two with `moments`

  Window window;
  int groups;
  Clamp clamp = Clamp::none;
  Clamp before = Clamp::none;
  bool moments = false;  // also does the work of Moments on y

  explicit Conv(Window shape, int group_count = 1) : window(shape), groups(group_count) {}
  std::string_view name() const override { return "conv"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// dx = the gradient for Conv's x, plus residual, zeroed where the gate was clipped.
// Given the input and moments of the batch norm that made x, it also does the work of
// BatchNormParameterGrad on dx. Given its NormTerms too, that norm's result is the gate.
struct ConvDataGrad final : Op {
  enum Input {
    kDy,
    kWeight,
    kResidual,
    kGate,
    kNormX,
    kMean,
    kVariance,
    kTerms
  };  // two are required
  enum Output { kDx, kDScale, kDShift };

  Window window;
  int groups;
  Shape x_shape;
  Clamp gated_by = Clamp::relu;  // what made the gate
  float epsilon = 0;

  ConvDataGrad(Window shape, Shape x, int group_count = 1)
      : window(shape), groups(group_count), x_shape(std::move(x)) {}
  std::string_view name() const override { return "conv_data_grad"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

struct ConvWeightGrad final : Op {
  enum Input { kX, kDy, kTerms };  // the last is optional, as for Conv

  Window window;
  int groups;
  Clamp before = Clamp::none;

  explicit ConvWeightGrad(Window shape, int group_count = 1) : window(shape), groups(group_count) {}
  std::string_view name() const override { return "conv_weight_grad"; }
  bool works_row_by_row() const override { return false; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

// Whether the node is one of these three, with NormTerms.
bool takes_norm_terms(const Signature& node);

}  // namespace flatout::inline ops
