#pragma once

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

}  // namespace flatout::inline ops
