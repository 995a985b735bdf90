#include "ops/pool.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/elementwise.h"

namespace flatout {

std::vector<TensorType> MaxPool::infer(const Operands& inputs) const {
  constexpr int kLargestSize = 16;  // so that a position fits a byte
  if (window.size > kLargestSize || 2 * window.padding > window.size) {
    reject("the window is {}, but its size may be {} at most, and its padding half its size",
           window.describe(), kLargestSize);
  }
  const TensorType& x = inputs.of_rank(0, 4, "input");
  const Shape pooled = window.slide_over(x.shape, x.channels());
  return {{x.dtype, pooled}, {DType::u8, pooled}};
}

void MaxPool::differentiate(Derivation& derivation) const {
  derivation.give(0, MaxPoolGrad(window, derivation.input_shape(0)),
                  {gradient_before_relu(derivation, relu), derivation.output(kWinners)});
}

std::vector<TensorType> MaxPoolGrad::infer(const Operands& inputs) const {
  const DType dtype = inputs[kDy].dtype;
  const Shape pooled = window.slide_over(x_shape, x_shape.back());
  inputs.expect(kDy, {dtype, pooled}, "gradient");
  inputs.expect(kWinners, {DType::u8, pooled}, "winners");
  return {{dtype, x_shape}};
}

std::vector<TensorType> GlobalAveragePool::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(0, 4, "input");
  return {{x.dtype, {x.shape[0], x.channels()}}};
}

void GlobalAveragePool::differentiate(Derivation& derivation) const {
  derivation.give(0, GlobalAveragePoolGrad(derivation.input_shape(0)),
                  {derivation.output_gradient()});
}

std::vector<TensorType> GlobalAveragePoolGrad::infer(const Operands& inputs) const {
  inputs.expect(0, {inputs[0].dtype, {x_shape[0], x_shape.back()}}, "gradient");
  return {{inputs[0].dtype, x_shape}};
}

}  // namespace flatout
