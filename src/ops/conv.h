#pragma once

#include "graph/op.h"
#include "ops/clamp.h"
#include "ops/unary_functions.h"
#include "ops/window.h"

namespace flatout::inline ops {

// y = conv(x, weight) + bias + residual, then the clamp or the function. The weight is
// [K, size, size, C / groups]: channels and filters are cut into groups, and a filter sees only its
// own. x may first go through a prologue, which is one of these:
//   - the batch norm of NormTerms, and then the clamp `before` or the `function_before`
//   - a multiplication by factors, one for each sample and channel
struct Conv final : Op {
  enum Input { kX, kWeight, kBias, kResidual, kTerms, kFactors };  // two are required
  enum Output { kY, kMean, kVariance };                            // the last two with `moments`

  Window window;
  int groups;
  Clamp clamp = Clamp::none;
  FusedFunction function;
  Clamp before = Clamp::none;
  FusedFunction function_before;
  bool moments = false;  // also does the work of Moments on y

  explicit Conv(Window shape, int group_count = 1) : window(shape), groups(group_count) {}
  std::string_view name() const override { return "conv"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  bool works_by_position(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// dx = the gradient for Conv's x, plus residual, zeroed where the gate was clipped. With a
// `gate_function` the gate is that function's input, and dx is multiplied by its derivative.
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
  FusedFunction gate_function;
  float epsilon = 0;

  ConvDataGrad(Window shape, Shape x, int group_count = 1)
      : window(shape), groups(group_count), x_shape(std::move(x)) {}
  std::string_view name() const override { return "conv_data_grad"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

struct ConvWeightGrad final : Op {
  enum Input { kX, kDy, kTerms, kFactors };  // the last two are a prologue, as for Conv

  Window window;
  int groups;
  Clamp before = Clamp::none;
  FusedFunction function_before;

  explicit ConvWeightGrad(Window shape, int group_count = 1) : window(shape), groups(group_count) {}
  std::string_view name() const override { return "conv_weight_grad"; }
  bool works_row_by_row() const override { return false; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
};

// Whether the node is one of these three, with NormTerms or factors.
bool has_prologue(const Signature& node);

}  // namespace flatout::inline ops
