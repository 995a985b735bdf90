#pragma once

#include "graph/op.h"

namespace flatout::inline ops {

struct LossTerms {
  float smoothing = 0;               // this much of each target is spread over all classes
  std::vector<float> class_weights;  // multiply each class's part of a target; empty: all 1
  float weight = 1;                  // multiplies the loss
};

// The mean over the batch of softmax cross-entropy. A sample's target is its label and, with a
// given share, a second label (mixup, cutmix).
struct CrossEntropy final : Op {
  enum Input { kLogits, kLabels, kOtherLabels, kOtherShares, kLossScale };  // the last is optional
  enum Output { kLoss, kTop1 };  // the second is the share of samples whose top class is the label

  LossTerms terms;

  explicit CrossEntropy(LossTerms given) : terms(std::move(given)) {}
  std::string_view name() const override { return "cross_entropy"; }
  bool needs_fp32() const override { return true; }
  bool is_loss() const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// The gradient of that loss for the logits, from the same inputs, times the loss scale and
// StepValues::rank_share.
struct CrossEntropyGrad final : Op {
  LossTerms terms;

  explicit CrossEntropyGrad(LossTerms given) : terms(std::move(given)) {}
  std::string_view name() const override { return "cross_entropy_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The mean over the batch and the labels of sigmoid cross-entropy. A sample has a target from 0 to
// 1 for each label.
struct BinaryCrossEntropy final : Op {
  enum Input { kLogits, kTargets, kLossScale };  // the last is optional
  enum Output { kLoss, kAllRight };  // the second is the share of samples without a wrong label

  LossTerms terms;

  explicit BinaryCrossEntropy(LossTerms given) : terms(std::move(given)) {}
  std::string_view name() const override { return "binary_cross_entropy"; }
  bool needs_fp32() const override { return true; }
  bool is_loss() const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// As CrossEntropyGrad, for that loss.
struct BinaryCrossEntropyGrad final : Op {
  LossTerms terms;

  explicit BinaryCrossEntropyGrad(LossTerms given) : terms(std::move(given)) {}
  std::string_view name() const override { return "binary_cross_entropy_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
