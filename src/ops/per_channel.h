#pragma once

#include "graph/tensor_type.h"

namespace flatout {

// One number for each channel of `tensor`. Statistics and sums are fp32 at every precision.
inline TensorType per_channel(const TensorType& tensor) {
  return {DType::f32, {tensor.channels()}};
}

}  // namespace flatout
