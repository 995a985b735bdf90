#pragma once

#include <algorithm>

#include "graph/op.h"

namespace flatout::inline ops {

// One number for each channel of `tensor`. Statistics and sums are fp32 at every precision.
inline TensorType per_channel(const TensorType& tensor) {
  return {DType::f32, {tensor.channels()}};
}

inline void expect_per_channel(const Operands& inputs, std::initializer_list<int> positions,
                               const TensorType& tensor) {
  for (const int position : positions)
    inputs.expect(position, per_channel(tensor), "a per-channel input");
}

// One number for each sample and channel of `tensor`, as a list or as a map of one pixel.
inline void expect_per_sample(const Operands& inputs, int position, const TensorType& tensor) {
  Shape shape(std::max<std::size_t>(2, inputs[position].shape.size()), 1);
  shape.front() = tensor.shape[0];
  shape.back() = tensor.channels();
  inputs.expect(position, {tensor.dtype, shape}, "a per-sample input");
}

}  // namespace flatout::inline ops
