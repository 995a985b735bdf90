#pragma once

#include "graph/graph.h"

namespace flatout {

// uint8 pixels to fp32: (pixel / 255 - mean) / deviation, per channel.
struct Normalize final : Op {
  std::vector<float> mean;
  std::vector<float> deviation;

  Normalize(std::vector<float> means, std::vector<float> deviations)
      : mean(std::move(means)), deviation(std::move(deviations)) {}
  std::string_view name() const override { return "normalize"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// NaN passes through, so that the finite check sees it.
struct Relu final : Op {
  std::string_view name() const override { return "relu"; }
  std::vector<TensorType> infer(const Operands& inputs) const override { return {inputs[0]}; }
  void differentiate(Derivation& derivation) const override;
};

// dy where the gate, which is ReLU's output, is positive; 0 elsewhere.
struct ReluGrad final : Op {
  enum Input { kDy, kGate };

  std::string_view name() const override { return "relu_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

struct Add final : Op {
  std::string_view name() const override { return "add"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// Sums over samples and pixels: the gradient of a bias.
struct ChannelSum final : Op {
  std::string_view name() const override { return "channel_sum"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// For the gradient rule of an op that may end in a ReLU.
ValueId gradient_before_relu(Derivation& derivation, bool relu);

}  // namespace flatout
