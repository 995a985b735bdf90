#pragma once

#include "graph/op.h"

// The ops of the update phase. Each takes all its tensors at once, so that it is one launch, and
// each leaves its state alone when the step was not finite.

namespace flatout {

// i32[1]: 1 if no input holds an infinity or NaN, else 0.
struct AllFinite final : Op {
  std::string_view name() const override { return "all_finite"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// Running totals, kept on the device so that the host need not wait for each step.
struct Totals {
  double loss = 0;  // summed over samples, like the next two over applied steps only
  double correct = 0;
  double samples = 0;
  double applied_steps = 0;
  double skipped_steps = 0;
  double skipped_in_a_row = 0;

  static TensorType type() { return {DType::f64, {sizeof(Totals) / sizeof(double)}}; }
};

// Adds one step to the Totals.
struct Tally final : Op {
  enum Input { kFinite, kTotals, kLoss, kCorrect };

  std::string_view name() const override { return "tally"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override { return position == kTotals; }
};

// Moves running statistics towards a batch's moments, its variance made unbiased.
struct TrackMoments final : Op {
  enum Input { kFinite, kFirstLayer };
  enum LayerInput { kRunningMean, kRunningVariance, kMean, kVariance, kLayerInputs };

  float momentum = 0.1F;
  std::vector<std::int64_t> sample_pixels;  // of each layer

  std::string_view name() const override { return "track_moments"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override;
  static int position(int layer, LayerInput input) {
    return kFirstLayer + layer * kLayerInputs + input;
  }
};

// PyTorch's SGD with momentum, or its AdamW. It runs after Tally, whose count includes this step.
struct Optimize final : Op {
  enum class Method { sgd, adamw };
  enum Input { kFinite, kTotals, kFirstTensor };
  enum TensorInput { kWeight, kGradient, kVelocity, kSquares, kTensorInputs };  // SGD: no squares

  Method method = Method::sgd;
  double momentum = 0.9;  // Adam's first beta
  double squares_momentum = 0.999;
  double epsilon = 1e-8;
  std::vector<float> weight_decay;  // of each tensor
  std::vector<float> rate_factor;   // likewise

  std::string_view name() const override { return "optimize"; }
  std::string attributes() const override { return method == Method::sgd ? "sgd" : "adamw"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  bool writes(int position) const override;
  int tensors() const { return static_cast<int>(weight_decay.size()); }
  static int position(int tensor, TensorInput input) {
    return kFirstTensor + tensor * kTensorInputs + input;
  }
};

}  // namespace flatout
