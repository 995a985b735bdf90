#include "ops/loss.h"

#include "graph/derivation.h"

namespace flatout {
namespace {

const TensorType& checked_logits(const Operands& inputs) {
  const TensorType& logits = inputs.of_rank(CrossEntropy::kLogits, 2, "logits");
  const Shape batch{logits.shape[0]};
  inputs.expect(CrossEntropy::kLabels, {DType::i32, batch}, "labels");
  inputs.expect(CrossEntropy::kOtherLabels, {DType::i32, batch}, "other labels");
  inputs.expect(CrossEntropy::kOtherShares, {DType::f32, batch}, "other shares");
  return logits;
}

}  // namespace

std::vector<TensorType> CrossEntropy::infer(const Operands& inputs) const {
  checked_logits(inputs);
  return {{DType::f32, {1}}, {DType::i32, {1}}};
}

void CrossEntropy::differentiate(Derivation& derivation) const {
  derivation.give(kLogits, CrossEntropyGrad(smoothing),
                  {derivation.input(kLogits), derivation.input(kLabels),
                   derivation.input(kOtherLabels), derivation.input(kOtherShares)});
}

std::vector<TensorType> CrossEntropyGrad::infer(const Operands& inputs) const {
  return {checked_logits(inputs)};
}

}  // namespace flatout
