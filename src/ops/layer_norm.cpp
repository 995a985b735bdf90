#include "ops/layer_norm.h"

#include "graph/derivation.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> LayerNorm::infer(const Operands& inputs) const {
  expect_per_channel(inputs, {kScale, kShift}, inputs[kX]);
  return {inputs[kX]};
}

void LayerNorm::differentiate(Derivation& derivation) const {
  const std::vector<ValueId> gradients = derivation.add(
      LayerNormGrad(epsilon),
      {derivation.input(kX), derivation.input(kScale), derivation.output_gradient()});
  derivation.give(kX, gradients[LayerNormGrad::kDx]);
  derivation.give(kScale, gradients[LayerNormGrad::kDScale]);
  derivation.give(kShift, gradients[LayerNormGrad::kDShift]);
}

std::vector<TensorType> LayerNormGrad::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  expect_per_channel(inputs, {kScale}, x);
  inputs.expect(kDy, x, "gradient");
  inputs.expect_if_present(kResidual, x, "residual");
  return {x, per_channel(x), per_channel(x)};
}

}  // namespace flatout::inline ops
