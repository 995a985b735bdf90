#include "ops/elementwise.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> Normalize::infer(const Operands& inputs) const {
  const TensorType& pixels = inputs.of_rank(0, 4, "input");
  inputs.expect(0, {DType::u8, pixels.shape}, "input");
  if (std::ssize(mean) != pixels.channels() || deviation.size() != mean.size()) {
    reject("input has {} channels, but there are {} means and {} deviations", pixels.channels(),
           mean.size(), deviation.size());
  }
  return {{dtype, pixels.shape}};
}

std::vector<TensorType> Cast::infer(const Operands& inputs) const {
  const TensorType result{dtype, inputs[0].shape};
  if (is_half(dtype) ? inputs[0].dtype != DType::f32 : !is_half(inputs[0].dtype)) {
    reject("there is no cast from {} to {}", to_string(inputs[0]), to_string(result));
  }
  return {result};
}

void Cast::differentiate(Derivation& derivation) const {
  derivation.give(0, Cast(derivation.input_dtype(0)), {derivation.output_gradient()});
}

void Relu::differentiate(Derivation& derivation) const {
  derivation.give(0, gradient_before(clamp, derivation));
}

std::vector<TensorType> ReluGrad::infer(const Operands& inputs) const {
  inputs.expect(kGate, inputs[kDy], "gate");
  return {inputs[kDy]};
}

std::vector<TensorType> Add::infer(const Operands& inputs) const {
  inputs.expect(1, inputs[0], "second input");
  return {inputs[0]};
}

void Add::differentiate(Derivation& derivation) const {
  derivation.give(0, derivation.output_gradient());
  derivation.give(1, derivation.output_gradient());
}

std::vector<TensorType> ChannelSum::infer(const Operands& inputs) const {
  return {per_channel(inputs[0])};
}

ValueId gradient_before(Clamp clamp, Derivation& derivation) {
  if (clamp == Clamp::none) return derivation.output_gradient();
  return derivation.add(ReluGrad(clamp), {derivation.output_gradient(), derivation.output(0)})[0];
}

}  // namespace flatout::inline ops
