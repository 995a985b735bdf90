#include "ops/loss.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/progress_state.h"

namespace flatout::inline ops {
namespace {

void check_class_weights(const LossTerms& terms, const TensorType& logits) {
  if (!terms.class_weights.empty() && std::ssize(terms.class_weights) != logits.channels()) {
    reject("there are {} class weights, but {} classes", terms.class_weights.size(),
           logits.channels());
  }
}

const TensorType& checked_logits(const Operands& inputs, const LossTerms& terms) {
  const TensorType& logits = inputs.of_rank(CrossEntropy::kLogits, 2, "logits");
  const Shape batch{logits.shape[0]};
  inputs.expect(CrossEntropy::kLabels, {DType::i32, batch}, "labels");
  inputs.expect(CrossEntropy::kOtherLabels, {DType::i32, batch}, "other labels");
  inputs.expect(CrossEntropy::kOtherShares, {DType::f32, batch}, "other shares");
  inputs.expect_if_present(CrossEntropy::kLossScale, LossScale::type(), "loss scale");
  check_class_weights(terms, logits);
  return logits;
}

const TensorType& checked_binary_logits(const Operands& inputs, const LossTerms& terms) {
  const TensorType& logits = inputs.of_rank(BinaryCrossEntropy::kLogits, 2, "logits");
  inputs.expect(BinaryCrossEntropy::kTargets, logits, "targets");
  inputs.expect_if_present(BinaryCrossEntropy::kLossScale, LossScale::type(), "loss scale");
  check_class_weights(terms, logits);
  return logits;
}

}  // namespace

std::vector<TensorType> CrossEntropy::infer(const Operands& inputs) const {
  checked_logits(inputs, terms);
  return {{DType::f32, {1}}, {DType::f32, {1}}};
}

void CrossEntropy::differentiate(Derivation& derivation) const {
  derivation.give(
      kLogits, CrossEntropyGrad(terms),
      {derivation.input(kLogits), derivation.input(kLabels), derivation.input(kOtherLabels),
       derivation.input(kOtherShares), derivation.input(kLossScale)});
}

std::vector<TensorType> CrossEntropyGrad::infer(const Operands& inputs) const {
  return {checked_logits(inputs, terms)};
}

std::vector<TensorType> BinaryCrossEntropy::infer(const Operands& inputs) const {
  checked_binary_logits(inputs, terms);
  return {{DType::f32, {1}}, {DType::f32, {1}}};
}

void BinaryCrossEntropy::differentiate(Derivation& derivation) const {
  derivation.give(
      kLogits, BinaryCrossEntropyGrad(terms),
      {derivation.input(kLogits), derivation.input(kTargets), derivation.input(kLossScale)});
}

std::vector<TensorType> BinaryCrossEntropyGrad::infer(const Operands& inputs) const {
  return {checked_binary_logits(inputs, terms)};
}

}  // namespace flatout::inline ops
