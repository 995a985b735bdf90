#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "ops/elementwise.h"

namespace flatout::cuda {

// Normalize, as a factor and an offset for each channel.
struct PixelTerms {
  static constexpr std::size_t kMostChannels = 4;

  float factor[kMostChannels] = {};
  float offset[kMostChannels] = {};

  explicit PixelTerms(const Normalize& op) {
    if (op.mean.size() > kMostChannels) throw CudaError("images have 4 channels at most");
    for (std::size_t c = 0; c < op.mean.size(); ++c) {
      factor[c] = 1 / (255 * op.deviation[c]);
      offset[c] = -op.mean[c] / op.deviation[c];
    }
  }

  __device__ float apply(float pixel, unsigned channel) const {
    return pixel * factor[channel] + offset[channel];
  }
};

}  // namespace flatout::cuda
