// A warp takes a pixel, and reads it again from the cache for each of its sums.

#include "ops/layer_norm.h"

#include "backend/cuda/kernels/column_sums.cuh"

namespace flatout::cuda {
namespace {

struct RowMoments {
  float mean;
  float inverse;  // of the deviation

  __device__ float standardised(float x) const { return (x - mean) * inverse; }
};

struct Normalising {
  const StepValues* step;
  std::int64_t sample_rows;
  int channels;
  float epsilon;
  const void* x;
  const float* scale;
  void* result;
  const float* shift = nullptr;
  // For the gradient.
  const void* dy = nullptr;
  const void* residual = nullptr;
  RowMoments* moments = nullptr;
  float* partials = nullptr;  // [slices][2][channels]
  int slices = 0;
  float* dscale = nullptr;
  float* dshift = nullptr;

  __device__ std::int64_t rows() const { return step->samples * sample_rows; }
};

// Calls visit(index of the vector, its first channel) for this thread's vectors in a row.
template <int V, class Visit>
__device__ void for_each_vector(const Normalising& work, std::int64_t row, Visit visit) {
  const int vectors = work.channels / V;
  for (int vector = warp_lane(); vector < vectors; vector += kWarp)
    visit(row * vectors + vector, vector * V);
}

template <class T, int V>
__device__ RowMoments moments_of(const Normalising& work, std::int64_t row) {
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for_each_vector<V>(work, row, [&](std::int64_t index, int /*channel*/) {
      const auto x = Vector<T, V>::load(work.x, index);
#pragma unroll
      for (int lane = 0; lane < V; ++lane) sum += term(x[lane]);
    });
    return warp_sum(sum) / static_cast<float>(work.channels);
  };
  const float mean = mean_of([](float x) { return x; });
  return {mean,
          1 / sqrtf(mean_of([mean](float x) { return (x - mean) * (x - mean); }) + work.epsilon)};
}

template <class T, int V>
__global__ void normalise_pixels(Normalising work) {
  for (std::int64_t row = first_warp_row(); row < work.rows(); row += warp_row_stride()) {
    const RowMoments moments = moments_of<T, V>(work, row);
    for_each_vector<V>(work, row, [&](std::int64_t index, int c) {
      const auto x = Vector<T, V>::load(work.x, index);
      float y[V];
#pragma unroll
      for (int lane = 0; lane < V; ++lane)
        y[lane] = moments.standardised(x[lane]) * work.scale[c + lane] + work.shift[c + lane];
      packed<T, V>(y).store(work.result, index);
    });
  }
}

template <class T, int V>
__global__ void pixel_gradients(Normalising work) {
  using Values = Vector<T, V>;
  for (std::int64_t row = first_warp_row(); row < work.rows(); row += warp_row_stride()) {
    const RowMoments moments = moments_of<T, V>(work, row);
    if (warp_lane() == 0) work.moments[row] = moments;
    float plain = 0;
    float weighted = 0;
    for_each_vector<V>(work, row, [&](std::int64_t index, int c) {
      const Values x = Values::load(work.x, index);
      const Values dy = Values::load(work.dy, index);
#pragma unroll
      for (int lane = 0; lane < V; ++lane) {
        plain += dy[lane] * work.scale[c + lane];
        weighted += dy[lane] * work.scale[c + lane] * moments.standardised(x[lane]);
      }
    });
    plain = warp_sum(plain) / static_cast<float>(work.channels);
    weighted = warp_sum(weighted) / static_cast<float>(work.channels);
    for_each_vector<V>(work, row, [&](std::int64_t index, int c) {
      const Values x = Values::load(work.x, index);
      const Values dy = Values::load(work.dy, index);
      const Values residual =
          work.residual != nullptr ? Values::load(work.residual, index) : Values{};
      float dx[V];
#pragma unroll
      for (int lane = 0; lane < V; ++lane) {
        dx[lane] =
            (dy[lane] * work.scale[c + lane] - plain - moments.standardised(x[lane]) * weighted) *
                moments.inverse +
            residual[lane];
      }
      packed<T, V>(dx).store(work.result, index);
    });
  }
}

template <class T>
__global__ void sum_slices(Normalising work) {
  const int c = column_of_thread();
  float dscale = 0;
  float dshift = 0;
  for (std::int64_t row = blockIdx.y * kWarps + warp_of_thread();
       c < work.channels && row < work.rows(); row += work.slices * kWarps) {
    const float dy = load<T>(work.dy, row * work.channels + c);
    dscale += dy * work.moments[row].standardised(load<T>(work.x, row * work.channels + c));
    dshift += dy;
  }
  dscale = sum_over_warps(dscale);
  dshift = sum_over_warps(dshift);
  if (c >= work.channels || warp_of_thread() > 0) return;
  work.partials[2 * blockIdx.y * work.channels + c] = dscale;
  work.partials[(2 * blockIdx.y + 1) * work.channels + c] = dshift;
}

__global__ void add_slices(Normalising work) {
  for (std::int64_t i = first_item(); i < 2 * work.channels; i += item_stride()) {
    float total = 0;
    for (int slice = 0; slice < work.slices; ++slice)
      total += work.partials[2 * slice * work.channels + i];
    float* sums = i < work.channels ? work.dscale : work.dshift;
    sums[i % work.channels] = total;
  }
}

// Both ops have x and the scale in the same positions.
Normalising describe(const TensorType& x, float epsilon, const KernelArgs& args) {
  return {args.step,  x.sample_pixels(),      static_cast<int>(x.channels()),
          epsilon,    args.in(LayerNorm::kX), args.in(LayerNorm::kScale),
          args.out(0)};
}

int variant_for(const TensorType& x) {
  return variant_index(x.dtype, vector_width(x.dtype, x.channels()));
}

Kernel layer_norm(const LayerNorm& op, const Signature& node, Gpu& gpu) {
  const TensorType x = node.outputs[0];
  const auto kernel = FLATOUT_VARIANTS(normalise_pixels)[variant_for(x)];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    Normalising work = describe(x, op.epsilon, args);
    work.shift = args.in(LayerNorm::kShift);
    launch(gpu, kernel, blocks_for(gpu, x.elements() / x.channels() * kWarp), work);
  };
  return {enqueue, 0, {{LayerNorm::kX, 0}}};
}

Kernel layer_norm_grad(const LayerNormGrad& op, const Signature& node, Gpu& gpu) {
  using Grad = LayerNormGrad;
  const TensorType x = node.outputs[Grad::kDx];
  const std::int64_t rows = x.elements() / x.channels();
  const std::int64_t across = divide_up(x.channels(), kWarp);
  const std::int64_t slices = std::min(divide_up(rows, 4 * kWarps),
                                       divide_up(6 * gpu.properties().multiProcessorCount, across));
  const auto gradients = FLATOUT_VARIANTS(pixel_gradients)[variant_for(x)];
  const auto sums = FLATOUT_TYPES(sum_slices)[type_index(x.dtype)];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    Normalising work = describe(x, op.epsilon, args);
    work.dy = args.in(Grad::kDy);
    work.residual = args.in(Grad::kResidual);
    work.moments = static_cast<RowMoments*>(args.scratch);
    work.partials = static_cast<float*>(args.scratch) + 2 * rows;
    work.slices = static_cast<int>(slices);
    work.dscale = args.out(Grad::kDScale);
    work.dshift = args.out(Grad::kDShift);
    launch(gpu, gradients, blocks_for(gpu, rows * kWarp), work);
    launch(gpu, sums, dim3(across, slices), work);
    launch(gpu, add_slices, blocks_for(gpu, 2 * x.channels()), work);
  };
  return {enqueue,
          2 * (rows + slices * x.channels()) * std::int64_t{sizeof(float)},
          {{Grad::kResidual, Grad::kDx}}};
}

}  // namespace

void add_layer_norm_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, layer_norm, gpu);
  add_kernel(table, layer_norm_grad, gpu);
}

}  // namespace flatout::cuda
