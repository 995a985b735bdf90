#pragma once

#include "graph/op.h"
#include "ops/byte_grid.h"
#include "ops/clamp.h"
#include "ops/window.h"

// Inference on activations of one byte. These ops have no gradients.

namespace flatout::inline ops {

struct Quantize final : Op {
  ByteGrid grid;

  explicit Quantize(ByteGrid to) : grid(to) {}
  std::string_view name() const override { return "quantize"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

struct Dequantize final : Op {
  ByteGrid grid;

  explicit Dequantize(ByteGrid from) : grid(from) {}
  std::string_view name() const override { return "dequantize"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

struct ByteMaxPool final : Op {
  Window window;

  explicit ByteMaxPool(Window shape) : window(shape) {}
  std::string_view name() const override { return "byte_max_pool"; }
  std::string attributes() const override { return window.describe(); }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// The work of an ungrouped Conv, or without a window of a Linear, on an x of bytes. The fp32 weight
// is rounded by weight_code, and products are summed exactly.
struct Int8Conv final : Op {
  enum Input { kX, kWeight, kBias, kResidual };    // the last two are optional
  static constexpr std::int64_t kLongest = 65000;  // filter whose sums fit 32 bits

  std::optional<Window> window;
  ByteGrid x;
  ByteGrid residual;          // if that is of bytes
  std::optional<ByteGrid> y;  // unset: fp32
  Clamp clamp = Clamp::none;

  Int8Conv(std::optional<Window> shape, ByteGrid input) : window(shape), x(input) {}
  std::string_view name() const override { return "int8_conv"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  double flops(const Operands& inputs) const override;

  // A linear layer is a 1x1 convolution on one pixel.
  Shape as_image(const TensorType& type) const {
    return window ? type.shape : Shape{type.shape[0], 1, 1, type.sample_elements()};
  }
};

}  // namespace flatout::inline ops
