#pragma once

#include "graph/op.h"
#include "ops/window.h"

namespace flatout {

// The largest value in each window (NaN counts as largest), then ReLU. The second output holds,
// in a byte, where in the window the first such value lay, so the gradient need not keep x.
struct MaxPool final : Op {
  enum Output { kY, kWinners };

  Window window;
  bool relu = false;

  explicit MaxPool(Window shape) : window(shape) {}
  std::string_view name() const override { return "max_pool"; }
  std::string attributes() const override { return window.describe() + (relu ? " relu" : ""); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct MaxPoolGrad final : Op {
  enum Input { kDy, kWinners };

  Window window;
  Shape x_shape;

  MaxPoolGrad(Window shape, Shape x) : window(shape), x_shape(std::move(x)) {}
  std::string_view name() const override { return "max_pool_grad"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// [N, H, W, C] to [N, C].
struct GlobalAveragePool final : Op {
  std::string_view name() const override { return "global_average_pool"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

struct GlobalAveragePoolGrad final : Op {
  Shape x_shape;

  explicit GlobalAveragePoolGrad(Shape x) : x_shape(std::move(x)) {}
  std::string_view name() const override { return "global_average_pool_grad"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout
