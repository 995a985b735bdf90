#include "ops/update.h"

#include <cmath>

#include "base/error.h"

namespace flatout::inline ops {
namespace {

TensorType counter() { return {DType::i32, {1}}; }

TensorType scalar() { return {DType::f32, {1}}; }

void expect_floats(const Operands& inputs) {
  for (int position = 0; position < inputs.size(); ++position) {
    inputs.expect(position, {DType::f32, inputs[position].shape}, "input");
  }
}

void expect_pairs(const Operands& inputs, int first) {
  for (int position = first; position < inputs.size(); position += 2) {
    inputs.expect(position + 1, inputs[position], "value");
  }
}

}  // namespace

std::vector<TensorType> Accumulate::infer(const Operands& inputs) const {
  expect_floats(inputs);
  expect_pairs(inputs, 0);
  return {};
}

std::vector<TensorType> GlobalNorm::infer(const Operands& inputs) const {
  expect_floats(inputs);
  return {scalar()};
}

std::vector<TensorType> AllFinite::infer(const Operands& inputs) const {
  expect_floats(inputs);
  return {counter()};
}

std::vector<TensorType> Tally::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kTotals, Totals::type(), "totals");
  inputs.expect(kLoss, scalar(), "loss");
  inputs.expect(kTop1, scalar(), "top-1");
  inputs.expect_if_present(kLossScale, LossScale::type(), "loss scale");
  return {};
}

std::vector<TensorType> AdjustLossScale::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kLossScale, LossScale::type(), "loss scale");
  return {};
}

std::vector<TensorType> TrackMoments::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  for (int layer = 0; layer < std::ssize(sample_pixels); ++layer) {
    for (const LayerInput input : {kRunningVariance, kMean, kVariance}) {
      inputs.expect(position(layer, input), inputs[position(layer, kRunningMean)], "a moment");
    }
  }
  return {};
}

bool TrackMoments::writes(int position) const {
  return position >= kFirstLayer && (position - kFirstLayer) % kLayerInputs <= kRunningVariance;
}

std::vector<TensorType> Optimize::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kTotals, Totals::type(), "totals");
  inputs.expect_if_present(kNorm, scalar(), "norm");
  inputs.expect_if_present(kLossScale, LossScale::type(), "loss scale");
  for (int tensor = 0; tensor < tensors(); ++tensor) {
    const TensorType& weight = inputs[position(tensor, kWeight)];
    const TensorType run{DType::f32, inputs[position(tensor, kGradient)].shape};
    if (first_element[tensor] + run.elements() > weight.elements()) {
      reject("gradient {} does not fit its weight {}", to_string(run), to_string(weight));
    }
    inputs.expect(position(tensor, kGradient), run, "gradient");
    inputs.expect(position(tensor, kVelocity), run, "velocity");
    if (has_squares()) inputs.expect(position(tensor, kSquares), run, "squares");
  }
  return {};
}

bool Optimize::writes(int position) const {
  return position >= kFirstTensor && (position - kFirstTensor) % kTensorInputs != kGradient;
}

std::vector<TensorType> OptimizeLinear::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kTotals, Totals::type(), "totals");
  TensorType weight{DType::f32, inputs[kX].shape};
  inputs.expect(kX, weight, "input");
  inputs.expect(kDy, {DType::f32, {weight.shape[0], inputs[kDy].channels()}}, "gradient");
  weight.shape[0] = inputs[kDy].channels();
  inputs.expect(kWeight, weight, "weight");
  inputs.expect(kVelocity, weight, "velocity");
  if (rule.has_squares()) inputs.expect(kSquares, weight, "squares");
  return {};
}

double OptimizeLinear::flops(const Operands& inputs) const {
  return 2.0 * static_cast<double>(inputs[kX].elements() * inputs[kDy].channels());
}

std::vector<TensorType> FactorSquares::infer(const Operands& inputs) const {
  expect_floats(inputs);
  return {scalar()};
}

std::vector<TensorType> Average::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kTotals, Totals::type(), "totals");
  expect_pairs(inputs, kFirstPair);
  return {};
}

double Average::gain(const Totals& totals) const {
  return (1 - decay) / (1 - std::pow(decay, totals.applied_steps));
}

}  // namespace flatout::inline ops
