#include "ops/int8.h"

#include "base/error.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {

std::vector<TensorType> Quantize::infer(const Operands& inputs) const {
  inputs.expect(0, {DType::f32, inputs[0].shape}, "input");
  return {{DType::u8, inputs[0].shape}};
}

std::vector<TensorType> Dequantize::infer(const Operands& inputs) const {
  inputs.expect(0, {DType::u8, inputs[0].shape}, "input");
  return {{DType::f32, inputs[0].shape}};
}

std::vector<TensorType> ByteMaxPool::infer(const Operands& inputs) const {
  inputs.expect(0, {DType::u8, inputs.of_rank(0, 4, "input").shape}, "input");
  return {{DType::u8, window.pool_over(inputs[0].shape)}};
}

std::string Int8Conv::attributes() const {
  return with_clamp(window ? window->describe() : "linear", clamp);
}

std::vector<TensorType> Int8Conv::infer(const Operands& inputs) const {
  const Shape& input = inputs[kX].shape;
  inputs.expect(kX, {DType::u8, input}, "input");
  const std::int64_t filters = inputs[kWeight].shape[0];
  Shape weight = window ? Shape{0, window->size, window->size, input.back()} : input;
  weight[0] = filters;
  inputs.expect(kWeight, {DType::f32, weight}, "weight");
  if (const std::int64_t length = inputs[kWeight].sample_elements(); length > kLongest)
    reject("a filter has {} weights, but the limit is {}", length, kLongest);
  const TensorType result{y ? DType::u8 : DType::f32,
                          window ? window->slide_over(input, filters) : Shape{input[0], filters}};
  inputs.expect_if_present(kBias, per_channel(result), "bias");
  if (inputs.has(kResidual)) {
    const bool bytes = inputs[kResidual].dtype == DType::u8;
    inputs.expect(kResidual, {bytes ? DType::u8 : DType::f32, result.shape}, "residual");
  }
  return {result};
}

double Int8Conv::flops(const Operands& inputs) const {
  return 2.0 * static_cast<double>(infer(inputs)[0].elements()) *
         static_cast<double>(inputs[kWeight].sample_elements());
}

}  // namespace flatout::inline ops
