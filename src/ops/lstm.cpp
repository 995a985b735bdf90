#include "ops/lstm.h"

#include "base/error.h"
#include "graph/derivation.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/per_channel.h"

namespace flatout::inline ops {
namespace {

// One number for each unit and step. Checks the hidden weight on the way.
TensorType state_type(const TensorType& gates, const Operands& inputs, int weight) {
  if (gates.channels() % kLstmGates != 0) {
    reject("there are {} gate values, but each unit needs 4", gates.channels());
  }
  const std::int64_t units = gates.channels() / kLstmGates;
  inputs.expect(weight, {gates.dtype, {gates.channels(), units}}, "hidden weight");
  return gates.with_channels(units);
}

TensorType result_type(const TensorType& states, bool whole_sequence) {
  if (!whole_sequence) return {states.dtype, {states.shape[0], states.channels()}};
  return {states.dtype, {states.shape[0], states.sample_pixels(), 1, states.channels()}};
}

// The first step starts from zeros, and so needs no product.
double recurrence_flops(const TensorType& gates, const TensorType& weight) {
  return 2.0 * static_cast<double>(gates.shape[0] * (gates.sample_pixels() - 1)) *
         static_cast<double>(weight.elements());
}

}  // namespace

ValueId add_lstm(Graph& graph, const std::string& name, ValueId x, const LstmWeights& weights,
                 LstmOver over, bool whole_sequence) {
  const Shape shape = graph.type(x).shape;
  if (shape.size() == 2) {
    x = graph.add(Reshape({shape[0], 1, 1, shape[1]}), name, {x})[0];
  } else if (shape.size() == 4 && over == LstmOver::rows) {
    x = graph.add(Reshape({shape[0], shape[1], 1, shape[2] * shape[3]}), name, {x})[0];
  }
  const ValueId projected =
      graph.add(Conv(Window()), name, {x, weights.input, weights.input_bias})[0];
  return graph.add(Lstm(whole_sequence), name,
                   {projected, weights.hidden, weights.hidden_bias})[Lstm::kY];
}

std::vector<TensorType> Lstm::infer(const Operands& inputs) const {
  const TensorType& gates = inputs.of_rank(kProjected, 4, "input");
  const TensorType states = state_type(gates, inputs, kWeight);
  inputs.expect(kBias, per_channel(gates), "hidden bias");
  return {result_type(states, whole_sequence), gates, states, states};
}

double Lstm::flops(const Operands& inputs) const {
  return recurrence_flops(inputs[kProjected], inputs[kWeight]);
}

void Lstm::differentiate(Derivation& derivation) const {
  const ValueId dgates = derivation.add(LstmGrad(whole_sequence),
                                        {derivation.output_gradient(), derivation.input(kWeight),
                                         derivation.output(kGates), derivation.output(kCells)})[0];
  derivation.give(kProjected, dgates);
  derivation.give(kBias, ChannelSum(), {dgates});
  if (!derivation.wants(kWeight)) return;
  // One product over all steps, as for a 1x1 convolution.
  const ValueId dweight =
      derivation.add(ConvWeightGrad(Window()), {derivation.output(kPrevious), dgates})[0];
  derivation.give(kWeight, Reshape(derivation.input_shape(kWeight)), {dweight});
}

std::vector<TensorType> LstmGrad::infer(const Operands& inputs) const {
  const TensorType& gates = inputs.of_rank(kGates, 4, "gates");
  const TensorType states = state_type(gates, inputs, kWeight);
  inputs.expect(kCells, states, "cells");
  inputs.expect(kDy, result_type(states, whole_sequence), "gradient");
  return {gates};
}

double LstmGrad::flops(const Operands& inputs) const {
  return recurrence_flops(inputs[kGates], inputs[kWeight]);
}

}  // namespace flatout::inline ops
