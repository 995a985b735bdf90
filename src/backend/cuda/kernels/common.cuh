#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backend/cuda/kernels.h"

// What the kernels share. Tensors are fp32, fp16 or bf16 in memory; all arithmetic is fp32.

#ifndef FLATOUT_LAUNCH  // which lets the sources be compiled as plain C++
#define FLATOUT_LAUNCH(kernel, blocks, threads, stream, arguments) \
  kernel<<<blocks, threads, 0, stream>>>(arguments)
#endif

namespace flatout::cuda {

constexpr int kThreads = 256;  // in every block

// Each kernel takes one struct.
template <class Arguments>
using KernelFunction = void (*)(Arguments);

template <class Arguments>
void launch(const Gpu& gpu, KernelFunction<Arguments> kernel, dim3 blocks,
            const std::type_identity_t<Arguments>& arguments) {
  FLATOUT_LAUNCH(kernel, blocks, kThreads, gpu.stream(), arguments);
  check(cudaGetLastError(), "launching a kernel");
}

// A kernel<T, V, ...> for each type, moving one element or 16 bytes at a time.
#define FLATOUT_VARIANTS(kernel, ...)                                                      \
  std::array {                                                                             \
    &kernel<float, 1, ##__VA_ARGS__>, &kernel<float, 4, ##__VA_ARGS__>,                    \
        &kernel<__half, 1, ##__VA_ARGS__>, &kernel<__half, 8, ##__VA_ARGS__>,              \
        &kernel<__nv_bfloat16, 1, ##__VA_ARGS__>, &kernel<__nv_bfloat16, 8, ##__VA_ARGS__> \
  }
// A kernel<T> for each type.
#define FLATOUT_TYPES(kernel) \
  std::array { &kernel<float>, &kernel<__half>, &kernel<__nv_bfloat16> }

inline int type_index(DType dtype) { return dtype == DType::f32 ? 0 : dtype == DType::f16 ? 1 : 2; }

// The elements in a vector: 16 bytes of them if that divides `run`.
inline int vector_width(DType dtype, std::int64_t run) {
  const int wide = 16 / size_of(dtype);
  return run % wide == 0 ? wide : 1;
}

inline int variant_index(DType dtype, int width) {
  return 2 * type_index(dtype) + (width > 1 ? 1 : 0);
}

// Enough blocks to fill the card, for a loop from first_item() in steps of item_stride().
inline dim3 blocks_for(const Gpu& gpu, std::int64_t items) {
  return static_cast<unsigned>(std::clamp<std::int64_t>(divide_up(items, kThreads), 1,
                                                        16 * gpu.properties().multiProcessorCount));
}
__device__ inline std::int64_t first_item() {
  return blockIdx.x * std::int64_t{kThreads} + threadIdx.x;
}
__device__ inline std::int64_t item_stride() { return gridDim.x * std::int64_t{kThreads}; }

// V neighbours, moved by one instruction.
template <class T, int V>
struct alignas(sizeof(T) * V < 16 ? sizeof(T) * V : 16) Vector {
  T lanes[V];

  __device__ float operator[](int lane) const { return static_cast<float>(lanes[lane]); }
  __device__ void set(int lane, float value) { lanes[lane] = static_cast<T>(value); }

  // `index` counts vectors.
  __device__ static Vector load(const void* tensor, std::int64_t index) {
    return static_cast<const Vector*>(tensor)[index];
  }
  __device__ void store(void* tensor, std::int64_t index) const {
    static_cast<Vector*>(tensor)[index] = *this;
  }
};

// Eight 16-bit floats stay in the words that they were loaded as. Held apart, they would be
// unpacked right after each load, and so every load would be waited for before the next was issued.
template <class T>
requires(sizeof(T) == 2) struct alignas(16) Vector<T, 8> {
  using Raw = std::conditional_t<std::is_same_v<T, __half>, __half_raw, __nv_bfloat16_raw>;

  std::uint32_t words[4];

  __device__ float operator[](int lane) const {
    const std::uint32_t word = words[lane / 2];
    if constexpr (std::is_same_v<T, __half>) {
      Raw raw;
      raw.x = static_cast<std::uint16_t>(word >> lane % 2 * 16);
      return static_cast<float>(T(raw));
    } else {
      // A bf16 is the upper half of a float.
      const std::uint32_t bits = lane % 2 == 0 ? word << 16 : word & 0xffff0000U;
      float value = 0;
      memcpy(&value, &bits, sizeof value);
      return value;
    }
  }
  __device__ void set(int lane, float value) {
    const int shift = lane % 2 * 16;
    const Raw raw = static_cast<T>(value);
    words[lane / 2] = (words[lane / 2] & ~(0xffffU << shift)) | std::uint32_t{raw.x} << shift;
  }

  __device__ static Vector load(const void* tensor, std::int64_t index) {
    const uint4 loaded = static_cast<const uint4*>(tensor)[index];
    return {{loaded.x, loaded.y, loaded.z, loaded.w}};
  }
  __device__ void store(void* tensor, std::int64_t index) const {
    static_cast<uint4*>(tensor)[index] = {words[0], words[1], words[2], words[3]};
  }
};

// Rounds the values for storing; 16-bit ones two at a time.
template <class T, int V>
__device__ Vector<T, V> packed(const float (&values)[V]) {
  Vector<T, V> vector{};
#pragma unroll
  for (int lane = 0; lane < V; ++lane) {
    if constexpr (sizeof(T) != 2 || V != 8) {
      vector.set(lane, values[lane]);
    } else if (lane % 2 == 1 && std::is_same_v<T, __half>) {
      const __half2_raw raw = __floats2half2_rn(values[lane - 1], values[lane]);
      memcpy(&vector.words[lane / 2], &raw, sizeof raw);
    } else if (lane % 2 == 1) {
      const __nv_bfloat162_raw raw = __floats2bfloat162_rn(values[lane - 1], values[lane]);
      memcpy(&vector.words[lane / 2], &raw, sizeof raw);
    }
  }
  return vector;
}

template <class T>
__device__ float load(const void* tensor, std::int64_t index) {
  return static_cast<float>(static_cast<const T*>(tensor)[index]);
}
template <class T>
__device__ void store(void* tensor, std::int64_t index, float value) {
  static_cast<T*>(tensor)[index] = static_cast<T>(value);
}

// By comparisons, which keep NaN.
__device__ inline float apply_clamp(float value, Clamp clamp) {
  if (clamp != Clamp::none && value < 0) return 0;
  return clamp == Clamp::relu6 && value > kRelu6Limit ? kRelu6Limit : value;
}

// Combines the values of a block's threads in a fixed order, and gives each the result.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T values[kThreads];
  values[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
    __syncthreads();
  }
  const T result = values[0];
  __syncthreads();  // before another call overwrites it
  return result;
}

__device__ inline float block_sum(float value) {
  return block_reduce(value, [](float left, float right) { return left + right; });
}

constexpr int kWarp = 32;
constexpr int kWarps = kThreads / kWarp;  // in a block

// The same for the threads of a warp, all of which must call it.
template <class Combine>
__device__ float warp_reduce(float value, Combine combine) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffU, value, distance));
  return value;
}

__device__ inline float warp_sum(float value) {
  return warp_reduce(value, [](float left, float right) { return left + right; });
}

// For a loop in which each warp takes a row. Launch blocks_for(rows * kWarp).
__device__ inline std::int64_t first_warp_row() { return first_item() / kWarp; }
__device__ inline std::int64_t warp_row_stride() { return item_stride() / kWarp; }
__device__ inline int warp_lane() { return static_cast<int>(threadIdx.x % kWarp); }

}  // namespace flatout::cuda
