#include "ops/norm_pool.h"

#include "graph/derivation.h"
#include "ops/batch_norm.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"
#include "ops/pool.h"

namespace flatout::inline ops {

std::vector<TensorType> NormMaxPool::infer(const Operands& inputs) const {
  BatchNorm(epsilon).infer(inputs);
  const std::vector<TensorType> pooled = MaxPool(window).infer(inputs);
  return {pooled[MaxPool::kY], pooled[MaxPool::kWinners], pooled[MaxPool::kY]};
}

void NormMaxPool::differentiate(Derivation& derivation) const {
  const ValueId dy = gradient_before(clamp, derivation);
  const ValueId mean = derivation.input(kMean);
  const ValueId variance = derivation.input(kVariance);
  const auto sums = derivation.add(BatchNormParameterGrad(epsilon),
                                   {derivation.output(kPicked), mean, variance, dy});
  const ValueId dscale = sums[BatchNormParameterGrad::kDScale];
  const ValueId dshift = sums[BatchNormParameterGrad::kDShift];
  derivation.give(kScale, dscale);
  derivation.give(kShift, dshift);
  derivation.give(kX, NormMaxPoolGrad(window, epsilon),
                  {derivation.input(kX), mean, variance, derivation.input(kScale), dy, dscale,
                   dshift, derivation.output(kWinners)});
}

std::vector<TensorType> NormMaxPoolGrad::infer(const Operands& inputs) const {
  const std::vector<TensorType> pooled = MaxPool(window).infer(inputs);
  inputs.expect(kDy, pooled[MaxPool::kY], "gradient");
  inputs.expect(kWinners, pooled[MaxPool::kWinners], "winners");
  for (const int position : {kMean, kVariance, kScale, kDScale, kDShift}) {
    inputs.expect(position, per_channel(inputs[kX]), "a per-channel input");
  }
  return {inputs[kX]};
}

}  // namespace flatout::inline ops
