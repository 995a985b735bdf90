#pragma once

#include "graph/op.h"
#include "ops/clamp.h"
#include "ops/window.h"

namespace flatout::inline ops {

// The largest value in each window (NaN counts as largest), then the clamp. The second output
// holds, in a byte, where in the window the first such value lay, so the gradient need not keep x.
struct MaxPool final : Op {
  enum Output { kY, kWinners };
  static constexpr int kLargestSize = 16;  // so that a position fits a byte

  Window window;
  Clamp clamp = Clamp::none;
  bool needs_winners = true;  // if not, a back end may leave that output unwritten

  explicit MaxPool(Window shape) : window(shape) {}
  std::string_view name() const override { return "max_pool"; }
  std::string attributes() const override { return with_clamp(window.describe(), clamp); }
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

// The mean of each window, as torch.nn.AvgPool2d with its defaults: padding counts as zeros.
struct AveragePool final : Op {
  Window window;

  explicit AveragePool(Window shape) : window(shape) {}
  std::string_view name() const override { return "average_pool"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// To a given size, whatever that of the input, as torch.nn.AdaptiveAvgPool2d.
struct AdaptiveAveragePool final : Op {
  std::int64_t height;
  std::int64_t width;

  AdaptiveAveragePool(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}
  std::string_view name() const override { return "adaptive_average_pool"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// For both of them.
struct AveragePoolGrad final : Op {
  std::optional<Window> window;  // unset if the pool is adaptive
  Shape x_shape;

  AveragePoolGrad(std::optional<Window> shape, Shape x) : window(shape), x_shape(std::move(x)) {}
  std::string_view name() const override { return "average_pool_grad"; }
  std::string attributes() const override { return window ? window->describe() : "adaptive"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// [N, H, W, C] to [N, C], or to [N, 1, 1, C].
struct GlobalAveragePool final : Op {
  bool keeps_a_pixel;

  explicit GlobalAveragePool(bool as_map = false) : keeps_a_pixel(as_map) {}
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

}  // namespace flatout::inline ops
