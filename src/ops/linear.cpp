#include "ops/linear.h"

#include "graph/derivation.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {
namespace {

TensorType with_rows(TensorType type, std::int64_t rows) {
  type.shape[0] = rows;
  return type;
}

double product_flops(const TensorType& matrix, std::int64_t other_side) {
  return 2.0 * static_cast<double>(matrix.elements()) * static_cast<double>(other_side);
}

}  // namespace

std::vector<TensorType> Linear::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  const TensorType y{x.dtype, {x.shape[0], inputs[kWeight].shape[0]}};
  inputs.expect(kWeight, with_rows(x, y.channels()), "weight");
  inputs.expect_if_present(kBias, per_channel(y), "bias");
  return {y};
}

double Linear::flops(const Operands& inputs) const {
  return product_flops(inputs[kWeight], inputs[kX].shape[0]);
}

void Linear::differentiate(Derivation& derivation) const {
  const ValueId dy = gradient_before(clamp, derivation);
  derivation.give(kBias, ChannelSum(), {dy});
  derivation.give(kWeight, LinearWeightGrad(), {derivation.input(kX), dy});
  derivation.give(kX, LinearDataGrad(), {dy, derivation.input(kWeight)});
}

std::vector<TensorType> LinearDataGrad::infer(const Operands& inputs) const {
  const TensorType& weight = inputs[kWeight];
  const std::int64_t batch = inputs[kDy].shape[0];
  inputs.expect(kDy, {weight.dtype, {batch, weight.shape[0]}}, "gradient");
  return {with_rows(weight, batch)};
}

double LinearDataGrad::flops(const Operands& inputs) const {
  return product_flops(inputs[kWeight], inputs[kDy].shape[0]);
}

std::vector<TensorType> LinearWeightGrad::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  const std::int64_t outputs = inputs[kDy].channels();
  inputs.expect(kDy, {x.dtype, {x.shape[0], outputs}}, "gradient");
  return {with_rows(x, outputs)};
}

double LinearWeightGrad::flops(const Operands& inputs) const {
  return product_flops(inputs[kX], inputs[kDy].channels());
}

}  // namespace flatout::inline ops
