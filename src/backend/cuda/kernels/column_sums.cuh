#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace flatout::cuda {

// For a block that sums down kWarp neighbouring channels, each of its warps taking other rows. The
// blocks' x runs along the channels.
__device__ inline int column_of_thread() {
  return static_cast<int>(blockIdx.x) * kWarp + warp_lane();
}
__device__ inline int warp_of_thread() { return static_cast<int>(threadIdx.x / kWarp); }

// Adds up the warps' sums for this thread's channel, in a fixed order.
__device__ inline float sum_over_warps(float value) {
  __shared__ float values[kThreads];
  values[threadIdx.x] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < kWarps; ++warp) total += values[warp * kWarp + warp_lane()];
  __syncthreads();  // before another call overwrites it
  return total;
}

}  // namespace flatout::cuda
