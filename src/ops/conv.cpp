#include "ops/conv.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/batch_norm.h"
#include "ops/elementwise.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {
namespace {

void check_groups(int groups, const TensorType& x, std::int64_t filters) {
  if (groups < 1) reject("there are {} groups, but there must be at least 1", groups);
  if (x.channels() % groups != 0 || filters % groups != 0) {
    reject(
        "input {} has {} channels and there are {} filters, but both must be multiples of the {} "
        "groups",
        to_string(x.shape), x.channels(), filters, groups);
  }
}

TensorType weight_type(const Window& window, int groups, const TensorType& x,
                       std::int64_t filters) {
  check_groups(groups, x, filters);
  return {x.dtype, {filters, window.size, window.size, x.channels() / groups}};
}

TensorType result_type(const Window& window, int groups, const TensorType& x,
                       const TensorType& weight) {
  const TensorType wanted = weight_type(window, groups, x, weight.shape[0]);
  if (weight.channels() != wanted.channels()) {
    reject("input {} has {} channels, but weight {} takes {}", to_string(x.shape), x.channels(),
           to_string(weight.shape), weight.channels() * groups);
  }
  if (weight != wanted)
    reject("weight is {}, but must be {}", to_string(weight), to_string(wanted));
  if (window.ceil) reject("the window is {}, but only pools may round up", window.describe());
  return {x.dtype, window.slide_over(x.shape, weight.shape[0])};
}

std::string describe(const Window& window, int groups) {
  return window.describe() + (groups > 1 ? fmt::format(" groups {}", groups) : "");
}

double conv_flops(const TensorType& y, const TensorType& weight) {
  return 2.0 * static_cast<double>(y.elements()) * static_cast<double>(weight.sample_elements());
}

}  // namespace

std::string Conv::attributes() const {
  return with_function(with_clamp(describe(window, groups), clamp), function);
}

std::vector<TensorType> Conv::infer(const Operands& inputs) const {
  const TensorType y = result_type(window, groups, inputs.of_rank(kX, 4, "input"),
                                   inputs.of_rank(kWeight, 4, "weight"));
  inputs.expect_if_present(kBias, per_channel(y), "bias");
  inputs.expect_if_present(kResidual, y, "residual");
  inputs.expect_if_present(kTerms, NormTerms::type_for(inputs[kX]), "terms");
  if (inputs.has(kFactors)) expect_per_sample(inputs, kFactors, inputs[kX]);
  if (moments) return {y, per_channel(y), per_channel(y)};
  return {y};
}

double Conv::flops(const Operands& inputs) const {
  return conv_flops(infer(inputs)[kY], inputs[kWeight]);
}

bool Conv::works_by_position(const Operands& inputs) const {
  return window == Window() && !moments && !inputs.has(kFactors);
}

void Conv::differentiate(Derivation& derivation) const {
  const ValueId dy = gradient_before(clamp, derivation);
  derivation.give(kResidual, dy);
  derivation.give(kBias, ChannelSum(), {dy});
  derivation.give(kWeight, ConvWeightGrad(window, groups), {derivation.input(kX), dy});
  derivation.give(kX, ConvDataGrad(window, derivation.input_shape(kX), groups),
                  {dy, derivation.input(kWeight)});
}

std::string ConvDataGrad::attributes() const {
  return with_function(describe(window, groups), gate_function);
}

std::vector<TensorType> ConvDataGrad::infer(const Operands& inputs) const {
  const TensorType dx{inputs[kDy].dtype, x_shape};
  inputs.expect(kDy, result_type(window, groups, dx, inputs.of_rank(kWeight, 4, "weight")),
                "gradient");
  inputs.expect_if_present(kResidual, dx, "residual");
  inputs.expect_if_present(kGate, dx, "gate");
  if (!inputs.has(kNormX)) return {dx};
  inputs.expect(kNormX, dx, "batch norm's input");
  inputs.expect(kMean, per_channel(dx), "mean");
  inputs.expect(kVariance, per_channel(dx), "variance");
  inputs.expect_if_present(kTerms, NormTerms::type_for(dx), "terms");
  return {dx, per_channel(dx), per_channel(dx)};
}

double ConvDataGrad::flops(const Operands& inputs) const {
  return conv_flops(inputs[kDy], inputs[kWeight]);
}

std::string ConvWeightGrad::attributes() const { return describe(window, groups); }

std::vector<TensorType> ConvWeightGrad::infer(const Operands& inputs) const {
  const TensorType& x = inputs.of_rank(kX, 4, "input");
  const TensorType weight = weight_type(window, groups, x, inputs[kDy].channels());
  inputs.expect(kDy, result_type(window, groups, x, weight), "gradient");
  inputs.expect_if_present(kTerms, NormTerms::type_for(x), "terms");
  if (inputs.has(kFactors)) expect_per_sample(inputs, kFactors, x);
  return {weight};
}

double ConvWeightGrad::flops(const Operands& inputs) const {
  return conv_flops(inputs[kDy], infer(inputs)[0]);
}

bool has_prologue(const Signature& node) {
  const auto takes = [&]<class OpType>(const OpType* op) {
    return op != nullptr && node.inputs.size() > OpType::kTerms;
  };
  return takes(dynamic_cast<const Conv*>(&node.op)) ||
         takes(dynamic_cast<const ConvDataGrad*>(&node.op)) ||
         takes(dynamic_cast<const ConvWeightGrad*>(&node.op));
}

}  // namespace flatout::inline ops
