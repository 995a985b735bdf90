#pragma once

#include "graph/op.h"

namespace flatout {

// The mean over the batch of softmax cross-entropy. A sample's target is its label and, with a
// given share, a second label (mixup, cutmix); `smoothing` of it is spread over all classes.
struct CrossEntropy final : Op {
  enum Input { kLogits, kLabels, kOtherLabels, kOtherShares };
  enum Output { kLoss, kCorrect };  // the second counts samples whose top class is the label

  float smoothing;

  explicit CrossEntropy(float spread) : smoothing(spread) {}
  std::string_view name() const override { return "cross_entropy"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// The gradient of that loss for the logits, from the same inputs.
struct CrossEntropyGrad final : Op {
  float smoothing;

  explicit CrossEntropyGrad(float spread) : smoothing(spread) {}
  std::string_view name() const override { return "cross_entropy_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout
