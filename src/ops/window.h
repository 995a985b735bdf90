#pragma once

#include <string>

#include "graph/tensor_type.h"

namespace flatout::inline ops {

// A square that slides over an image, which is padded alike on every side.
struct Window {
  int size = 1;
  int stride = 1;
  int padding = 0;
  bool ceil = false;  // PyTorch's ceil_mode, for pools: the last window may hang over the edge

  // The shape of the result for an NHWC `input`. Throws InputError if the window does not fit.
  Shape slide_over(const Shape& input, std::int64_t output_channels) const;
  // The same, after checking that every window holds some of the input.
  Shape pool_over(const Shape& input) const;
  std::string describe() const;

  bool operator==(const Window&) const = default;
};

}  // namespace flatout::inline ops
