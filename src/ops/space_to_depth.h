#pragma once

#include "graph/op.h"
#include "ops/elementwise.h"

// A strided convolution of an image's few channels leaves tensor cores nearly idle. With each block
// of stride x stride pixels made into one pixel, in the image and in the filters alike, the same
// sums come from a convolution of stride 1 on many channels.

namespace flatout::inline ops {

// From [N, H, W, C] to [N, rows, columns, channels]. A pixel of the result holds a block's values
// in their old order, and then zeros. So does whatever lies outside the source.
struct Blocking {
  int side = 2;
  int margin = 0;  // the pixels of zeros above and left of the source
  int rows = 1;
  int columns = 1;
  int channels = 8;

  Shape of(const Shape& source) const;
};

// Normalize, with its result in blocks.
struct NormalizeToBlocks final : Op {
  Normalize normalize;
  Blocking blocking;

  NormalizeToBlocks(Normalize first, Blocking then) : normalize(std::move(first)), blocking(then) {}
  std::string_view name() const override { return "normalize_to_blocks"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

// For a convolution's weight.
struct FiltersToBlocks final : Op {
  Blocking blocking;

  explicit FiltersToBlocks(Blocking into) : blocking(into) {}
  std::string_view name() const override { return "filters_to_blocks"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
  void differentiate(Derivation& derivation) const override;
};

// The way back, which is also the gradient.
struct FiltersFromBlocks final : Op {
  Blocking blocking;
  Shape filters;

  FiltersFromBlocks(Blocking from, Shape shape) : blocking(from), filters(std::move(shape)) {}
  std::string_view name() const override { return "filters_from_blocks"; }
  std::vector<TensorType> infer(const Operands& inputs) const override;
};

}  // namespace flatout::inline ops
