#include "ops/gated_norm.h"

#include "base/error.h"
#include "ops/per_channel.h"
#include "ops/window.h"

namespace flatout::inline ops {
namespace {

TensorType gates_of(const TensorType& x) {
  if (x.channels() % kGatesInByte != 0)
    reject("input {} has channels that do not fill whole bytes of gates", to_string(x.shape));
  return {DType::u8, x.with_channels(x.channels() / kGatesInByte).shape};
}

}  // namespace

std::vector<TensorType> GatedNorm::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  if (clamp == Clamp::none) reject("there is no clamp to make the gates");
  expect_per_channel(inputs, {kMean, kVariance, kScale, kShift}, x);
  inputs.expect_if_present(kResidual, x, "residual");
  if (inputs.has(kOtherMean)) {
    inputs.expect(kResidual, x, "the other input");
    expect_per_channel(inputs, {kOtherMean, kOtherVariance, kOtherScale, kOtherShift}, x);
  }
  return {x, gates_of(x)};
}

std::vector<TensorType> GatedNormSums::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  const TensorType sums = per_channel(x);
  expect_per_channel(inputs, {kMean, kVariance}, x);
  inputs.expect(kDy, x, "gradient");
  inputs.expect(kGates, gates_of(x), "gates");
  if (halved) {
    const Shape& map = inputs.of_rank(kX, 4, "input").shape;
    inputs.expect(kMoreDy, {x.dtype, Window{1, 2}.slide_over(map, x.channels())},
                  "second gradient");
  } else {
    inputs.expect_if_present(kMoreDy, x, "second gradient");
  }
  if (!inputs.has(kOtherX)) return keeps_dy ? std::vector{sums, sums, x} : std::vector{sums, sums};
  inputs.expect(kOtherX, x, "the other input");
  expect_per_channel(inputs, {kOtherMean, kOtherVariance}, x);
  return {sums, sums, x, sums, sums};
}

std::vector<TensorType> GatedNormDataGrad::infer(const Operands& inputs) const {
  const TensorType& x = inputs[kX];
  expect_per_channel(inputs, {kMean, kVariance, kScale, kDScale, kDShift}, x);
  inputs.expect(kDy, x, "gradient");
  if (!inputs.has(kOtherX)) {
    inputs.expect(kGates, gates_of(x), "gates");
    return {x};
  }
  if (inputs.has(kGates)) reject("a pair of batch norms takes a gradient that is already gated");
  gates_of(x);
  inputs.expect(kOtherX, x, "the other input");
  expect_per_channel(inputs, {kOtherMean, kOtherVariance, kOtherScale, kOtherDScale, kOtherDShift},
                     x);
  return {x, x};
}

}  // namespace flatout::inline ops
