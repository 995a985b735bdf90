#pragma once

#include <array>

#include "graph/op.h"
#include "ops/progress_state.h"

// The ops that follow the backward pass. Each takes all its tensors at once, so that it is one
// launch. Those with a finite flag leave their state alone when it is 0.

namespace flatout::inline ops {

// Adds each value, times StepValues::share, to its sum. The first part of a batch starts the sums.
struct Accumulate final : Op {
  enum PairInput { kSum, kValue, kPairInputs };

  std::string_view name() const override { return "accumulate"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override { return position % kPairInputs == kSum; }
};

// f32[1]: the Euclidean length of all the inputs together.
struct GlobalNorm final : Op {
  std::string_view name() const override { return "global_norm"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// i32[1]: 1 if no input holds an infinity or NaN, else 0.
struct AllFinite final : Op {
  std::string_view name() const override { return "all_finite"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// Adds one step to the Totals.
struct Tally final : Op {
  enum Input { kFinite, kTotals, kLoss, kTop1, kLossScale };  // the last is optional

  std::string_view name() const override { return "tally"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override { return position == kTotals; }
};

// Follows LossScale's rule. It runs last, as the others read the scale that this step used.
struct AdjustLossScale final : Op {
  enum Input { kFinite, kLossScale };

  std::string_view name() const override { return "adjust_loss_scale"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override { return position == kLossScale; }
};

// Moves running statistics towards a batch's moments, its variance made unbiased. The mean moments
// of a batch in parts move them as far as that many batches would.
struct TrackMoments final : Op {
  enum Input { kFinite, kFirstLayer };
  enum LayerInput { kRunningMean, kRunningVariance, kMean, kVariance, kLayerInputs };

  float momentum = 0.1F;
  int replicas = 1;                         // the moments are the mean of so many ranks' own
  std::vector<std::int64_t> sample_pixels;  // of each layer

  std::string_view name() const override { return "track_moments"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override;
  static int position(int layer, LayerInput input) {
    return kFirstLayer + layer * kLayerInputs + input;
  }
};

// PyTorch's optimizers. It runs after Tally, whose count includes this step.
struct Optimize final : Op {
  enum class Method { sgd, nesterov, adam, adamw };
  static constexpr std::array<std::string_view, 4> kMethodNames{"sgd", "nesterov", "adam", "adamw"};

  enum Input { kFinite, kTotals, kNorm, kLossScale, kFirstTensor };             // two are required
  enum TensorInput { kWeight, kGradient, kVelocity, kSquares, kTensorInputs };  // SGD: no squares

  Method method = Method::sgd;
  double momentum = 0.9;  // Adam's first beta
  double squares_momentum = 0.999;
  double epsilon = 1e-8;
  float largest_norm = 0;           // given the norm, gradients are scaled down to this
  std::vector<float> weight_decay;  // of each tensor
  std::vector<float> rate_factor;   // likewise
  // Likewise. A rank may update only a run of a weight, and has the other tensors for just that.
  std::vector<std::int64_t> first_element;

  bool has_squares() const { return method == Method::adam || method == Method::adamw; }

  std::string_view name() const override { return "optimize"; }
  std::string attributes() const override {
    return std::string(kMethodNames[static_cast<int>(method)]);
  }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override;
  int tensors() const { return static_cast<int>(weight_decay.size()); }
  static int position(int tensor, TensorInput input) {
    return kFirstTensor + tensor * kTensorInputs + input;
  }
};

// Optimize for the weight of one linear layer, from the two factors of its gradient. The gradient,
// which is as large as the weight, is then never stored.
struct OptimizeLinear final : Op {
  enum Input { kFinite, kTotals, kX, kDy, kWeight, kVelocity, kSquares };  // SGD: no squares
  Optimize rule;                                                           // for one tensor

  explicit OptimizeLinear(Optimize for_weight) : rule(std::move(for_weight)) {}
  std::string_view name() const override { return "optimize_linear"; }
  std::string attributes() const override { return rule.attributes(); }
  bool works_row_by_row() const override { return false; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;
  bool writes(int position) const override { return position >= kWeight; }
};

// f32[1]: the sum of the squares in the filled rows of those two factors. No element of their
// product is larger, so it stands for the gradient where that is checked to be finite.
struct FactorSquares final : Op {
  std::string_view name() const override { return "factor_squares"; }
  bool works_row_by_row() const override { return false; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// An exponential moving average of each value over the applied steps. It is divided by the sum of
// its weights, so that it does not lean towards where it started.
struct Average final : Op {
  enum Input { kFinite, kTotals, kFirstPair };
  enum PairInput { kAverage, kValue, kPairInputs };

  double decay;

  explicit Average(double kept) : decay(kept) {}
  std::string_view name() const override { return "average"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override {
    return position >= kFirstPair && (position - kFirstPair) % kPairInputs == kAverage;
  }
  // How far this step moves an average towards its value.
  double gain(const Totals& totals) const;
};

}  // namespace flatout::inline ops
