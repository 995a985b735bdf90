#pragma once

#include "graph/op.h"
#include "ops/clamp.h"
#include "ops/unary_functions.h"

namespace flatout::inline ops {

// Each channel's mean and biased variance over samples and pixels. It is apart from BatchNorm so
// that it can fuse with the producer of x, and so that devices can pool their moments in between.
struct Moments final : Op {
  enum Output { kMean, kVariance };

  std::string_view name() const override { return "moments"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  // Gives nothing: BatchNorm's rule covers the path through the moments.
  void differentiate(Derivation& /*derivation*/) const override {}
};

// y = (x - mean) / sqrt(variance + epsilon) * scale + shift + residual, then the clamp.
// For the gradient rule, mean and variance are the Moments of x unless they are fixed.
struct BatchNorm final : Op {
  enum Input { kX, kMean, kVariance, kScale, kShift, kResidual };  // the last is optional

  float epsilon;
  Clamp clamp = Clamp::none;
  bool fixed_moments = false;  // they are constants, such as a frozen layer's running statistics

  explicit BatchNorm(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "batch_norm"; }
  std::string attributes() const override { return with_clamp("", clamp); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// A batch norm as (x - centre) * factor + offset: all centres, then the factors, then the offsets.
struct NormTerms final : Op {
  enum Input { kMean, kVariance, kScale, kShift };

  float epsilon;

  explicit NormTerms(float floor) : epsilon(floor) {}
  static TensorType type_for(const TensorType& x) { return {DType::f32, {3 * x.channels()}}; }
  std::string_view name() const override { return "norm_terms"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The gradients of scale and shift. With a gate it first does ReluGrad's work on dy, and returns
// that result too. With a `gate_function` it does UnaryGrad's work instead, on the gate or, given
// NormTerms, on what they make of x.
struct BatchNormParameterGrad final : Op {
  enum Input { kX, kMean, kVariance, kDy, kGate, kTerms };
  enum Output { kDScale, kDShift, kGatedDy };

  float epsilon;
  Clamp gated_by = Clamp::relu;  // what made the gate
  FusedFunction gate_function;

  explicit BatchNormParameterGrad(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "batch_norm_parameter_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// With fixed moments, only the variance, the scale and dy are given.
struct BatchNormDataGrad final : Op {
  enum Input { kX, kMean, kVariance, kScale, kDy, kDScale, kDShift };

  float epsilon;

  explicit BatchNormDataGrad(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "batch_norm_data_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The weight and bias of one convolution that equals a convolution and then a batch norm. Without
// moments and shift, it is a plain scale that follows.
struct FoldBatchNorm final : Op {
  enum Input { kWeight, kMean, kVariance, kScale, kShift, kBias };  // the last is optional
  enum Output { kFoldedWeight, kFoldedBias };

  float epsilon;

  explicit FoldBatchNorm(float floor) : epsilon(floor) {}
  std::string_view name() const override { return "fold_batch_norm"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
