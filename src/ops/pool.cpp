#include "ops/pool.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> MaxPool::infer(const Operands& inputs) const {
  if (window.size > kLargestSize) {
    reject("the window is {}, but its size may be {} at most", window.describe(), kLargestSize);
  }
  const TensorType& x = inputs.of_rank(0, 4, "input");
  const Shape pooled = window.pool_over(x.shape);
  return {{x.dtype, pooled}, {DType::u8, pooled}};
}

void MaxPool::differentiate(Derivation& derivation) const {
  derivation.give(0, MaxPoolGrad(window, derivation.input_shape(0)),
                  {gradient_before(clamp, derivation), derivation.output(kWinners)});
}

std::vector<TensorType> MaxPoolGrad::infer(const Operands& inputs) const {
  const DType dtype = inputs[kDy].dtype;
  const Shape pooled = window.pool_over(x_shape);
  inputs.expect(kDy, {dtype, pooled}, "gradient");
  inputs.expect(kWinners, {DType::u8, pooled}, "winners");
  return {{dtype, x_shape}};
}

std::vector<TensorType> AveragePool::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(0, 4, "input");
  return {{x.dtype, window.pool_over(x.shape)}};
}

void AveragePool::differentiate(Derivation& derivation) const {
  derivation.give(0, AveragePoolGrad(window, derivation.input_shape(0)),
                  {derivation.output_gradient()});
}

std::vector<TensorType> AdaptiveAveragePool::infer(const Operands& inputs) const {
  if (height < 1 || width < 1)
    reject("the output is {}x{}, but must be at least 1x1", height, width);
  const TensorType& x = inputs.of_rank(0, 4, "input");
  return {{x.dtype, {x.shape[0], height, width, x.channels()}}};
}

void AdaptiveAveragePool::differentiate(Derivation& derivation) const {
  derivation.give(0, AveragePoolGrad(std::nullopt, derivation.input_shape(0)),
                  {derivation.output_gradient()});
}

std::vector<TensorType> AveragePoolGrad::infer(const Operands& inputs) const {
  const TensorType& dy = inputs.of_rank(0, 4, "gradient");
  const Shape pooled =
      window ? window->pool_over(x_shape) : Shape{x_shape[0], dy.shape[1], dy.shape[2], x_shape[3]};
  inputs.expect(0, {dy.dtype, pooled}, "gradient");
  return {{dy.dtype, x_shape}};
}

std::vector<TensorType> GlobalAveragePool::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(0, 4, "input");
  if (keeps_a_pixel) return {{x.dtype, {x.shape[0], 1, 1, x.channels()}}};
  return {{x.dtype, {x.shape[0], x.channels()}}};
}

void GlobalAveragePool::differentiate(Derivation& derivation) const {
  derivation.give(0, GlobalAveragePoolGrad(derivation.input_shape(0)),
                  {derivation.output_gradient()});
}

std::vector<TensorType> GlobalAveragePoolGrad::infer(const Operands& inputs) const {
  expect_per_sample(inputs, 0, {inputs[0].dtype, x_shape});
  return {{inputs[0].dtype, x_shape}};
}

}  // namespace flatout::inline ops
