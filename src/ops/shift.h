#pragma once

#include "base/arithmetic.h"
#include "graph/op.h"

namespace flatout::inline ops {

// Where Shift puts each pixel. Both tensors are read as lines of the given widths, whatever their
// own, and pixel (row, column) of x goes to (row + down, column + across).
struct Displacement {
  std::int64_t x_width = 1;
  std::int64_t y_width = 1;
  std::int64_t down = 0;
  std::int64_t across = 0;

  // The pixel of x that lands on this one of y, or -1. Device code calls it too.
  constexpr std::int64_t source_of(std::int64_t pixel, std::int64_t x_pixels) const {
    const std::int64_t column = pixel % y_width - across;
    const std::int64_t source = (pixel / y_width - down) * x_width + column;
    return column >= 0 && column < x_width && source >= 0 && source < x_pixels ? source : -1;
  }
};

// Moves the pixels of each sample into a map of another size, which is zero elsewhere, and then
// adds a table of [pixels, channels] if there is one. That pads a map, makes tokens of patches with
// their positions, or picks some tokens. Its gradient is the opposite move.
struct Shift final : Op {
  enum Input { kX, kTable };  // the table is optional
  Displacement displacement;
  std::int64_t height;  // of y
  std::int64_t width;

  Shift(Displacement move, std::int64_t rows, std::int64_t columns)
      : displacement(move), height(rows), width(columns) {}
  static Shift picking(Range tokens) { return {{.down = -tokens.begin}, tokens.size(), 1}; }
  std::string_view name() const override { return "shift"; }
  std::string attributes() const override;
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// [N, H, W, C] to [H * W, C], summed over the samples: the gradient for Shift's table.
struct SampleSum final : Op {
  std::string_view name() const override { return "sample_sum"; }
  bool works_row_by_row() const override { return false; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
