#pragma once

#include "backend/cuda/kernels/common.cuh"

namespace flatout::cuda {

// Spreads a batch, seen as rows of channels, over threads. A thread keeps to one vector of
// channels, so that it loads what is per channel once, and neighbours read neighbouring memory.
struct RowGrid {
  int sample_rows;
  int vectors;  // in a row
  int lanes;    // threads of a block along a row
  int depth;    // rows that a block takes at once
  int variant;
  dim3 blocks;  // along a row, and down the rows
  const StepValues* step = nullptr;

  // `run` divides every offset into the rows that the kernel uses.
  RowGrid(const Gpu& gpu, const TensorType& type, std::int64_t run = 0)
      : RowGrid(of_width(gpu, type, vector_width(type.dtype, run > 0 ? run : type.channels()))) {}

  static RowGrid of_width(const Gpu& gpu, const TensorType& type, int width) {
    constexpr int kRowsPerThread = 4;
    RowGrid grid;
    grid.sample_rows = static_cast<int>(type.sample_pixels());
    grid.variant = variant_index(type.dtype, width);
    grid.vectors = static_cast<int>(type.channels() / width);
    grid.blocks.x = static_cast<unsigned>(divide_up(grid.vectors, 32));
    grid.lanes = static_cast<int>(divide_up(grid.vectors, grid.blocks.x));
    grid.depth = kThreads / grid.lanes;
    grid.blocks.y = static_cast<unsigned>(
        std::min(divide_up(type.shape[0] * grid.sample_rows, kRowsPerThread * grid.depth),
                 divide_up(6 * gpu.properties().multiProcessorCount, grid.blocks.x)));
    return grid;
  }

  RowGrid at(const KernelArgs& args) const {
    RowGrid grid = *this;
    grid.step = args.step;
    return grid;
  }

  __device__ int rows() const { return step->samples * sample_rows; }
  __device__ int vector() const {
    return static_cast<int>(blockIdx.x * lanes + threadIdx.x % lanes);
  }
  __device__ int level() const { return static_cast<int>(threadIdx.x / lanes); }
  __device__ bool is_idle() const { return level() >= depth || vector() >= vectors; }
  __device__ int first_row() const { return static_cast<int>(blockIdx.y) * depth + level(); }
  __device__ int row_stride() const { return static_cast<int>(gridDim.y) * depth; }
  // Of this thread's vector in a row.
  __device__ std::int64_t index(std::int64_t row) const { return row * vectors + vector(); }
  // The same, `ahead` turns after row `first`. Past the end it is that of `first` again, so that
  // loads need no branch.
  __device__ std::int64_t index_ahead(std::int64_t first, int ahead, int rows) const {
    const std::int64_t row = first + ahead * row_stride();
    return index(row < rows ? row : first);
  }

 private:
  RowGrid() = default;
};

// Batch norm's per-channel inputs. The last two are for the gradient, and null with fixed moments.
struct NormTensors {
  const float* mean = nullptr;
  const float* variance = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;  // null for the gradient
  float epsilon = 0;
  const float* dscale = nullptr;
  const float* dshift = nullptr;
};

// Both directions of batch norm are (x - centre) * factor + offset + other * other_factor, where
// `other` is the residual or dy.
template <int V>
struct NormTerms {
  float centre[V];
  float factor[V];
  float offset[V];
  float other_factor[V];

  __device__ void load(const NormTensors& norm, const RowGrid& grid) {
    const auto count = static_cast<float>(grid.rows());
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      const int c = grid.vector() * V + lane;
      const float inverse = 1 / sqrtf(norm.variance[c] + norm.epsilon);
      const float gain = norm.scale[c] * inverse;
      const bool through_moments = norm.dscale != nullptr;
      centre[lane] = norm.mean != nullptr ? norm.mean[c] : 0;
      if (norm.shift != nullptr) {
        factor[lane] = gain;
        offset[lane] = norm.shift[c];
        other_factor[lane] = 1;
      } else {
        factor[lane] = through_moments ? -gain * inverse * norm.dscale[c] / count : 0;
        offset[lane] = through_moments ? -gain * norm.dshift[c] / count : 0;
        other_factor[lane] = gain;
      }
    }
  }

  __device__ float apply(int lane, float x) const {
    return (x - centre[lane]) * factor[lane] + offset[lane];
  }
  __device__ float apply(int lane, float x, float other) const {
    return apply(lane, x) + other * other_factor[lane];
  }
};

// From the inputs of BatchNorm or NormMaxPool, and from those of their data gradients.
NormTensors forward_norm(const KernelArgs& args, float epsilon);
NormTensors backward_norm(const KernelArgs& args, float epsilon);

}  // namespace flatout::cuda
