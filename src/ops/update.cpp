#include "ops/update.h"

namespace flatout {
namespace {

TensorType counter() { return {DType::i32, {1}}; }

}  // namespace

std::vector<TensorType> AllFinite::infer(const Operands& inputs) const {
  for (int position = 0; position < inputs.size(); ++position) {
    inputs.expect(position, {DType::f32, inputs[position].shape}, "input");
  }
  return {counter()};
}

std::vector<TensorType> Tally::infer(const Operands& inputs) const {
  inputs.expect(kFinite, counter(), "finite flag");
  inputs.expect(kTotals, Totals::type(), "totals");
  inputs.expect(kLoss, {DType::f32, {1}}, "loss");
  inputs.expect(kCorrect, counter(), "correct count");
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
  for (int tensor = 0; tensor < tensors(); ++tensor) {
    const TensorType& weight = inputs[position(tensor, kWeight)];
    inputs.expect(position(tensor, kGradient), weight, "gradient");
    inputs.expect(position(tensor, kVelocity), weight, "velocity");
    if (method == Method::adamw) inputs.expect(position(tensor, kSquares), weight, "squares");
  }
  return {};
}

bool Optimize::writes(int position) const {
  return position >= kFirstTensor && (position - kFirstTensor) % kTensorInputs != kGradient;
}

}  // namespace flatout
