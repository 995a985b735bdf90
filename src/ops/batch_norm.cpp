#include "ops/batch_norm.h"

#include "graph/derivation.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> Moments::infer(const Operands& inputs) const {
  return {per_channel(inputs[0]), per_channel(inputs[0])};
}

std::vector<TensorType> BatchNorm::infer(const Operands& inputs) const {
  expect_per_channel(inputs, {kMean, kVariance, kScale, kShift}, inputs[kX]);
  inputs.expect_if_present(kResidual, inputs[kX], "residual");
  return {inputs[kX]};
}

void BatchNorm::differentiate(Derivation& derivation) const {
  const ValueId dy = gradient_before(clamp, derivation);
  const ValueId x = derivation.input(kX);
  const ValueId mean = derivation.input(kMean);
  const ValueId variance = derivation.input(kVariance);
  const ValueId scale = derivation.input(kScale);
  derivation.give(kResidual, dy);
  const bool through_moments = !fixed_moments && derivation.wants(kX);
  if (through_moments || derivation.wants(kScale) || derivation.wants(kShift)) {
    const auto sums = derivation.add(BatchNormParameterGrad(epsilon), {x, mean, variance, dy});
    const ValueId dscale = sums[BatchNormParameterGrad::kDScale];
    const ValueId dshift = sums[BatchNormParameterGrad::kDShift];
    derivation.give(kScale, dscale);
    derivation.give(kShift, dshift);
    if (through_moments) {
      derivation.give(kX, BatchNormDataGrad(epsilon),
                      {x, mean, variance, scale, dy, dscale, dshift});
    }
  }
  if (fixed_moments) {
    derivation.give(kX, BatchNormDataGrad(epsilon), {kNoValue, kNoValue, variance, scale, dy});
  }
}

std::vector<TensorType> NormTerms::infer(const Operands& inputs) const {
  expect_per_channel(inputs, {kMean, kVariance, kScale, kShift}, inputs[kMean]);
  return {type_for(inputs[kMean])};
}

std::vector<TensorType> BatchNormParameterGrad::infer(const Operands& inputs) const {
  const TensorType sums = per_channel(inputs[kX]);
  expect_per_channel(inputs, {kMean, kVariance}, sums);
  inputs.expect(kDy, inputs[kX], "gradient");
  if (inputs.size() <= kGate) return {sums, sums};
  inputs.expect_if_present(kGate, inputs[kX], "gate");
  inputs.expect_if_present(kTerms, NormTerms::type_for(sums), "terms");
  return {sums, sums, inputs[kX]};
}

std::vector<TensorType> BatchNormDataGrad::infer(const Operands& inputs) const {
  const TensorType& dy = inputs[kDy];
  expect_per_channel(inputs, {kVariance, kScale}, dy);
  if (!inputs.has(kX)) return {dy};
  inputs.expect(kX, dy, "input");
  expect_per_channel(inputs, {kMean, kDScale, kDShift}, dy);
  return {dy};
}

std::vector<TensorType> FoldBatchNorm::infer(const Operands& inputs) const {
  const TensorType bias{DType::f32, {inputs[kWeight].shape[0]}};
  expect_per_channel(inputs, {kScale}, bias);
  if (inputs.has(kMean)) expect_per_channel(inputs, {kMean, kVariance, kShift}, bias);
  inputs.expect_if_present(kBias, bias, "bias");
  return {inputs[kWeight], bias};
}

}  // namespace flatout::inline ops
