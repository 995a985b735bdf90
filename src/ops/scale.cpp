#include "ops/scale.h"

#include "graph/derivation.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> Scale::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  if (is_per_sample(inputs)) {
    expect_per_sample(inputs, kFactor, x);
  } else {
    expect_per_channel(inputs, {kFactor}, x);
  }
  inputs.expect_if_present(kResidual, x, "residual");
  if (inputs.has(kSpread)) expect_per_sample(inputs, kSpread, x);
  return {x};
}

void Scale::differentiate(Derivation& derivation) const {
  const ValueId dy = derivation.output_gradient();
  derivation.give(kResidual, dy);
  const std::vector<ValueId> pair{dy, derivation.input(kX)};
  if (const std::size_t rank = derivation.input_shape(kFactor).size(); rank > 1) {
    derivation.give(kFactor, ProductSums(rank), pair);
  } else if (derivation.wants(kFactor)) {
    derivation.give(kFactor, ChannelSum(), derivation.add(ProductSums(2), pair));
  }
  derivation.give(kX, Scale(), {dy, derivation.input(kFactor)});
}

std::vector<TensorType> ProductSums::infer(const Operands& inputs) const {
  inputs.expect(1, inputs[0], "second input");
  TensorType sums{inputs[0].dtype, Shape(rank, 1)};
  sums.shape.front() = inputs[0].shape[0];
  sums.shape.back() = inputs[0].channels();
  return {sums};
}

}  // namespace flatout::inline ops
