// An int8 convolution is cuBLAS's integer product between two kernels of ours: one gathers patches
// as signed bytes, and one scales the sums. Pixels go in chunks, which bounds the scratch memory.

#include "backend/cuda/kernels/common.cuh"
#include "ops/int8.h"

namespace flatout::cuda {
namespace {

using Byte = std::uint8_t;

constexpr int kAlignment = 16;  // of rows, for the tensor cores
constexpr int kSignShift = 128;

struct Converting {
  const StepValues* step;
  std::int64_t sample_elements;
  ByteGrid grid;
  const void* from;
  void* to;
};

template <bool kToBytes>
__global__ void convert_bytes(Converting work) {
  for (std::int64_t i = first_item(); i < work.step->samples * work.sample_elements;
       i += item_stride()) {
    if (kToBytes) {
      static_cast<Byte*>(work.to)[i] = work.grid.code(load<float>(work.from, i));
    } else {
      store<float>(work.to, i, work.grid.value(static_cast<const Byte*>(work.from)[i]));
    }
  }
}

template <class OpType>
Kernel conversion(const OpType& op, const Signature& node, Gpu& gpu) {
  return {[&gpu, grid = op.grid, type = node.inputs[0]](const KernelArgs& args) {
    launch(gpu, convert_bytes<std::is_same_v<OpType, Quantize>>, blocks_for(gpu, type.elements()),
           {args.step, type.sample_elements(), grid, args.inputs[0], args.outputs[0]});
  }};
}

struct Windows {
  Window window;
  int height;
  int width;
  int channels;
  int output_height;
  int output_width;

  Windows(const Window& shape, const Shape& x, const Shape& y)
      : window(shape),
        height(static_cast<int>(x[1])),
        width(static_cast<int>(x[2])),
        channels(static_cast<int>(x[3])),
        output_height(static_cast<int>(y[1])),
        output_width(static_cast<int>(y[2])) {}

  __device__ int pixels(const StepValues* step) const {
    return step->samples * output_height * output_width;
  }
  // Where a tap's channels start in x, or -1 in the padding.
  __device__ int source(int pixel, int tap) const {
    const int line = pixel / output_width;
    const int y = line % output_height * window.stride - window.padding + tap / window.size;
    const int x = pixel % output_width * window.stride - window.padding + tap % window.size;
    if (y < 0 || y >= height || x < 0 || x >= width) return -1;
    return ((line / output_height * height + y) * width + x) * channels;
  }
};

struct Pooling {
  const StepValues* step;
  Windows windows;
  const Byte* x;
  Byte* y;
};

__global__ void pool_bytes(Pooling work) {
  const Windows& windows = work.windows;
  for (std::int64_t i = first_item(); i < windows.pixels(work.step) * windows.channels;
       i += item_stride()) {
    Byte most = 0;
    for (int tap = 0; tap < windows.window.size * windows.window.size; ++tap) {
      const int source = windows.source(static_cast<int>(i) / windows.channels, tap);
      const Byte value = source < 0 ? 0 : work.x[source + static_cast<int>(i) % windows.channels];
      most = value > most ? value : most;
    }
    work.y[i] = most;
  }
}

Kernel byte_max_pool(const ByteMaxPool& op, const Signature& node, Gpu& gpu) {
  const Windows windows(op.window, node.inputs[0].shape, node.outputs[0].shape);
  return {[=, &gpu, count = node.outputs[0].elements()](const KernelArgs& args) {
    launch(gpu, pool_bytes, blocks_for(gpu, count),
           {args.step, windows, args.in<Byte>(0), args.out<Byte>(0)});
  }};
}

// Weights as [filter][depth] codes, then each filter's step, then the sum of its codes.
struct Filters {
  int count;
  int length;
  int rows;  // these two are padded with zeros
  int depth;
  void* packed;

  __host__ __device__ std::int8_t* codes() const { return static_cast<std::int8_t*>(packed); }
  __device__ float* steps() const {
    return reinterpret_cast<float*>(codes() + std::int64_t{rows} * depth);
  }
  __device__ int* sums() const { return reinterpret_cast<int*>(steps() + rows); }
};

struct Rounding {
  Filters filters;
  const float* weight;
};

// A block for each row.
__global__ void round_filters(Rounding work) {
  const Filters& filters = work.filters;
  const auto k = static_cast<int>(blockIdx.x);
  const int length = k < filters.count ? filters.length : 0;
  const std::int64_t start = std::int64_t{k} * filters.length;
  float largest = 0;
  for (auto i = static_cast<int>(threadIdx.x); i < length; i += kThreads)
    largest = fmaxf(largest, fabsf(work.weight[start + i]));
  const float step =
      weight_step(block_reduce(largest, [](float a, float b) { return fmaxf(a, b); }));
  int sum = 0;
  for (auto i = static_cast<int>(threadIdx.x); i < filters.depth; i += kThreads) {
    sum += filters.codes()[std::int64_t{k} * filters.depth + i] =
        i < length ? weight_code(work.weight[start + i], 1 / step) : std::int8_t{0};
  }
  sum = block_reduce(sum, [](int a, int b) { return a + b; });
  if (threadIdx.x > 0) return;
  filters.steps()[k] = step;
  filters.sums()[k] = sum;
}

struct Chunk {
  const StepValues* step;
  Windows windows;
  Filters filters;
  int first_pixel;
  int pixels;
  const Byte* x;
  std::int8_t* patches;
  int* sums;

  ByteGrid x_grid;
  const float* bias;
  const void* residual;
  bool byte_residual;
  ByteGrid residual_grid;
  Clamp clamp;
  void* y;
  bool byte_y;
  ByteGrid y_grid;
};

template <int V>
__global__ void gather_patches(Chunk work) {
  using Bytes = Vector<Byte, V>;
  const int vectors = work.filters.depth / V;
  for (std::int64_t i = first_item(); i < work.pixels * vectors; i += item_stride()) {
    const int pixel = work.first_pixel + static_cast<int>(i) / vectors;
    const int column = static_cast<int>(i) % vectors * V;
    const bool real = pixel < work.windows.pixels(work.step) && column < work.filters.length;
    const int source = real ? work.windows.source(pixel, column / work.windows.channels) : -1;
    Bytes bytes{};
    if (source >= 0) bytes = Bytes::load(work.x, (source + column % work.windows.channels) / V);
    for (Byte& byte : bytes.lanes)
      byte = static_cast<Byte>((source >= 0 ? byte : work.x_grid.zero) ^ kSignShift);
    bytes.store(work.patches, i);
  }
}

__global__ void scale_sums(Chunk work) {
  const Filters& filters = work.filters;
  const int left = work.windows.pixels(work.step) - work.first_pixel;
  const int count = (left < work.pixels ? left : work.pixels) * filters.count;
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    const int k = static_cast<int>(i) % filters.count;
    const std::int64_t at = std::int64_t{work.first_pixel} * filters.count + i;
    const int sum = work.sums[static_cast<int>(i) / filters.count * filters.rows + k] +
                    (kSignShift - work.x_grid.zero) * filters.sums()[k];
    float value = static_cast<float>(sum) * filters.steps()[k] * work.x_grid.scale;
    if (work.bias != nullptr) value += work.bias[k];
    if (work.residual != nullptr) {
      value += work.byte_residual
                   ? work.residual_grid.value(static_cast<const Byte*>(work.residual)[at])
                   : load<float>(work.residual, at);
    }
    value = apply_clamp(value, work.clamp);
    if (work.byte_y) {
      static_cast<Byte*>(work.y)[at] = work.y_grid.code(value);
    } else {
      store<float>(work.y, at, value);
    }
  }
}

Kernel int8_conv(const Int8Conv& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  constexpr std::int64_t kChunkBytes = 32 << 20;
  const TensorType& weight = node.inputs[Int8Conv::kWeight];
  const Windows windows(op.window.value_or(Window()), op.as_image(node.inputs[Int8Conv::kX]),
                        op.as_image(node.outputs[0]));
  const Filters shape{static_cast<int>(weight.shape[0]), static_cast<int>(weight.sample_elements()),
                      static_cast<int>(round_up(weight.shape[0], kAlignment)),
                      static_cast<int>(round_up(weight.sample_elements(), kAlignment))};
  const auto filters = [=](const KernelArgs& args) {
    Filters placed = shape;
    placed.packed = args.packed;
    return placed;
  };
  const std::int64_t pixels = node.outputs[0].elements() / shape.count;
  const std::int64_t pixel_bytes = shape.depth + std::int64_t{4} * shape.rows;
  const auto chunk = static_cast<int>(
      round_up(divide_up(pixels, divide_up(pixels * pixel_bytes, kChunkBytes)), kAlignment));
  const bool byte_residual =
      node.inputs.has(Int8Conv::kResidual) && node.inputs[Int8Conv::kResidual].dtype == DType::u8;
  const int width = windows.channels % kAlignment == 0 ? kAlignment : 1;
  const auto enqueue = [=, &gpu, &blas](const KernelArgs& args) {
    auto* patches = static_cast<std::int8_t*>(args.scratch);
    int* sums = reinterpret_cast<int*>(patches + std::int64_t{chunk} * shape.depth);
    for (int first = 0; first < pixels; first += chunk) {
      const Chunk work{args.step,
                       windows,
                       filters(args),
                       first,
                       chunk,
                       args.in<Byte>(Int8Conv::kX),
                       patches,
                       sums,
                       op.x,
                       args.in(Int8Conv::kBias),
                       args.in(Int8Conv::kResidual),
                       byte_residual,
                       op.residual,
                       op.clamp,
                       args.outputs[0],
                       op.y.has_value(),
                       op.y.value_or(ByteGrid())};
      launch(gpu, width > 1 ? gather_patches<kAlignment> : gather_patches<1>,
             blocks_for(gpu, std::int64_t{chunk} * shape.depth / width), work);
      blas.multiply({patches, DType::i8, shape.depth}, {args.packed, DType::i8, shape.depth, true},
                    {sums, DType::i32, shape.rows}, chunk, shape.rows, shape.depth, false);
      launch(gpu, scale_sums, blocks_for(gpu, std::int64_t{chunk} * shape.count), work);
    }
  };
  const auto pack = [=, &gpu](const KernelArgs& args) {
    launch(gpu, round_filters, static_cast<unsigned>(shape.rows),
           {filters(args), args.in(Int8Conv::kWeight)});
  };
  return {enqueue,
          chunk * pixel_bytes,
          {},
          Packing{Int8Conv::kWeight, std::int64_t{shape.rows} * (shape.depth + 8), pack}};
}

}  // namespace

void add_int8_kernels(KernelTable& table, Gpu& gpu, const Blas& blas) {
  add_kernel(table, conversion<Quantize>, gpu);
  add_kernel(table, conversion<Dequantize>, gpu);
  add_kernel(table, byte_max_pool, gpu);
  add_kernel(table, int8_conv, gpu, blas);
}

}  // namespace flatout::cuda
