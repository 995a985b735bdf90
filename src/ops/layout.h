#pragma once

#include "base/arithmetic.h"
#include "graph/op.h"

namespace flatout::inline ops {

// Joins any number of inputs along their channels.
struct Concat final : Op {
  std::string_view name() const override { return "concat"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// Some of the channels: the gradient for one input of Concat.
struct ChannelSlice final : Op {
  Range channels;

  explicit ChannelSlice(Range kept) : channels(kept) {}
  std::string_view name() const override { return "channel_slice"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// [N, H, W, C] to [N, C * H * W], in PyTorch's order: channel, row, column.
struct Flatten final : Op {
  std::string_view name() const override { return "flatten"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct FlattenGrad final : Op {
  Shape x_shape;

  explicit FlattenGrad(Shape x) : x_shape(std::move(x)) {}
  std::string_view name() const override { return "flatten_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The same elements in the same order. It takes every row, filled or not, so it serves weights too.
struct Reshape final : Op {
  Shape shape;

  explicit Reshape(Shape wanted) : shape(std::move(wanted)) {}
  std::string_view name() const override { return "reshape"; }
  bool fixes_batch_size() const override { return true; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

}  // namespace flatout::inline ops
