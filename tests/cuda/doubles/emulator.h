#pragma once

// Included before each kernel source, so that it compiles as plain C++ and runs on the CPU: a fiber
// for each thread, and one block at a time.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <functional>

#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)

// NOLINTBEGIN(readability-identifier-naming)
inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 gridDim;
void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, int distance);
// NOLINTEND(readability-identifier-naming)

namespace flatout::doubles {

void launch_emulated(dim3 blocks, int threads, cudaStream_t stream, std::function<void()> kernel);

}  // namespace flatout::doubles

#define FLATOUT_LAUNCH(kernel, blocks, threads, stream, arguments) \
  flatout::doubles::launch_emulated(blocks, threads, stream, [=] { kernel(arguments); })
