#pragma once

#include "graph/graph.h"
#include "ops/clamp.h"

namespace flatout::inline ops {

// uint8 pixels to floats: (pixel / 255 - mean) / deviation, per channel.
struct Normalize final : Op {
  std::vector<float> mean;
  std::vector<float> deviation;
  DType dtype = DType::f32;

  Normalize(std::vector<float> means, std::vector<float> deviations)
      : mean(std::move(means)), deviation(std::move(deviations)) {}
  std::string_view name() const override { return "normalize"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// Between fp32 and a 16-bit float. It takes every row, filled or not, so it serves weights too.
struct Cast final : Op {
  DType dtype;

  explicit Cast(DType to) : dtype(to) {}
  std::string_view name() const override { return "cast"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct Relu final : Op {
  Clamp clamp;

  explicit Relu(Clamp kind = Clamp::relu) : clamp(kind) {}
  std::string_view name() const override { return clamp == Clamp::relu6 ? "relu6" : "relu"; }
  std::vector<TensorType> infer(const Operands& inputs) const override { return {inputs[0]}; }
  void differentiate(Derivation& derivation) const override;
};

// dy where the gate, which is the clamp's output, was not clipped; 0 elsewhere.
struct ReluGrad final : Op {
  enum Input { kDy, kGate };

  Clamp gated_by;

  explicit ReluGrad(Clamp kind = Clamp::relu) : gated_by(kind) {}
  std::string_view name() const override {
    return gated_by == Clamp::relu6 ? "relu6_grad" : "relu_grad";
  }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

struct Add final : Op {
  std::string_view name() const override { return "add"; }
  bool works_by_position(const Operands& /*inputs*/) const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// Sums over samples and pixels: the gradient of a bias.
struct ChannelSum final : Op {
  std::string_view name() const override { return "channel_sum"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// For the gradient rule of an op that may end in a clamp.
ValueId gradient_before(Clamp clamp, Derivation& derivation);

}  // namespace flatout::inline ops
