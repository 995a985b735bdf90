// The ops that spread a small tensor over a feature map, and the sums that are their gradients.

#include "backend/cuda/kernels/column_sums.cuh"
#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/mix_rows.h"
#include "ops/mix_steps.h"
#include "ops/pool.h"
#include "ops/scale.h"
#include "ops/shift.h"

namespace flatout::cuda {
namespace {

struct Scaling {
  RowGrid grid;
  bool per_sample;
  const void* x;
  const void* factor;
  const void* residual;
  const void* spread;
  void* y;
};

template <class T, int V>
__global__ void scale_pixels(Scaling work) {
  using Values = Vector<T, V>;
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  const auto load_if = [](bool present, const void* tensor, std::int64_t index) {
    return present ? Values::load(tensor, index) : Values{};
  };
  const float share = 1 / static_cast<float>(grid.sample_rows);
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const std::int64_t own = grid.index(row / grid.sample_rows);
    const Values x = Values::load(work.x, grid.index(row));
    const Values residual = load_if(work.residual != nullptr, work.residual, grid.index(row));
    const Values factors = load_if(work.per_sample, work.factor, own);
    const Values spread = load_if(work.spread != nullptr, work.spread, own);
    float y[V];
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      const float factor =
          work.per_sample ? factors[lane] : load<float>(work.factor, grid.vector() * V + lane);
      y[lane] = x[lane] * factor + residual[lane] + spread[lane] * share;
    }
    packed<T, V>(y).store(work.y, grid.index(row));
  }
}

Kernel scale(const Scale& /*op*/, const Signature& node, Gpu& gpu) {
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(scale_pixels)[grid.variant];
  const auto enqueue = [=, &gpu,
                        per_sample = Scale::is_per_sample(node.inputs)](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), per_sample, args.in(Scale::kX), args.in(Scale::kFactor),
            args.in(Scale::kResidual), args.in(Scale::kSpread), args.out(0)});
  };
  return {enqueue, 0, {{Scale::kX, 0}, {Scale::kResidual, 0}}};
}

struct PixelSums {
  const StepValues* step;
  std::int64_t pixels;
  int channels;
  float factor;
  const void* a;
  const void* b;  // may be null
  void* sums;
};

template <class T>
__global__ void sum_pixels(PixelSums work) {
  const int c = column_of_thread();
  for (std::int64_t sample = blockIdx.y; sample < work.step->samples; sample += gridDim.y) {
    float sum = 0;
    for (std::int64_t pixel = warp_of_thread(); c < work.channels && pixel < work.pixels;
         pixel += kWarps) {
      const std::int64_t i = (sample * work.pixels + pixel) * work.channels + c;
      sum += load<T>(work.a, i) * (work.b != nullptr ? load<T>(work.b, i) : 1);
    }
    sum = sum_over_warps(sum);
    if (c < work.channels && warp_of_thread() == 0)
      store<T>(work.sums, sample * work.channels + c, sum * work.factor);
  }
}

template <class OpType>
Kernel pixel_sums(const OpType& /*op*/, const Signature& node, Gpu& gpu) {
  constexpr std::int64_t kMostBlocksDown = 65535;
  const TensorType x = node.inputs[0];
  const float factor =
      std::is_same_v<OpType, GlobalAveragePool> ? 1 / static_cast<float>(x.sample_pixels()) : 1;
  const auto kernel = FLATOUT_TYPES(sum_pixels)[type_index(x.dtype)];
  return {[=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, dim3(divide_up(x.channels(), kWarp), std::min(x.shape[0], kMostBlocksDown)),
           {args.step, x.sample_pixels(), static_cast<int>(x.channels()), factor, args.in(0),
            args.in(1), args.out(0)});
  }};
}

struct Shifting {
  RowGrid grid;  // over y
  Displacement displacement;
  std::int64_t x_pixels;
  const void* x;
  const void* table;
  void* y;
};

template <class T, int V>
__global__ void shift_pixels(Shifting work) {
  using Values = Vector<T, V>;
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const int pixel = row % grid.sample_rows;
    const std::int64_t source = work.displacement.source_of(pixel, work.x_pixels);
    const Values x =
        source < 0
            ? Values{}
            : Values::load(work.x, grid.index(row / grid.sample_rows * work.x_pixels + source));
    const Values table =
        work.table != nullptr ? Values::load(work.table, grid.index(pixel)) : Values{};
    float y[V];
#pragma unroll
    for (int lane = 0; lane < V; ++lane) y[lane] = x[lane] + table[lane];
    packed<T, V>(y).store(work.y, grid.index(row));
  }
}

Kernel shift(const Shift& op, const Signature& node, Gpu& gpu) {
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(shift_pixels)[grid.variant];
  return {[=, &gpu, x_pixels = node.inputs[Shift::kX].sample_pixels()](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), op.displacement, x_pixels, args.in(Shift::kX), args.in(Shift::kTable),
            args.out(0)});
  }};
}

struct SampleSums {
  const StepValues* step;
  std::int64_t length;
  const void* x;
  void* sums;
};

template <class T>
__global__ void sum_samples(SampleSums work) {
  for (std::int64_t i = first_item(); i < work.length; i += item_stride()) {
    float sum = 0;
    for (int sample = 0; sample < work.step->samples; ++sample)
      sum += load<T>(work.x, sample * work.length + i);
    store<T>(work.sums, i, sum);
  }
}

Kernel sample_sum(const SampleSum& /*op*/, const Signature& node, Gpu& gpu) {
  const auto kernel = FLATOUT_TYPES(sum_samples)[type_index(node.outputs[0].dtype)];
  return {[=, &gpu, length = node.outputs[0].elements()](const KernelArgs& args) {
    launch(gpu, kernel, blocks_for(gpu, length), {args.step, length, args.in(0), args.out(0)});
  }};
}

struct Mixing {
  std::int64_t rows;
  std::int64_t channels;
  const std::int32_t* starts;
  const RowMixture::Term* terms;
  const float* table;
  const float* first;
  float* y;
};

__global__ void mix_table(Mixing work) {
  for (std::int64_t i = first_item(); i < work.rows * work.channels; i += item_stride()) {
    const std::int64_t row = i / work.channels;
    float sum = row == 0 && work.first != nullptr ? work.first[i] : 0;
    for (std::int32_t index = work.starts[row]; index < work.starts[row + 1]; ++index)
      sum += work.terms[index].weight *
             work.table[work.terms[index].source * work.channels + i % work.channels];
    work.y[i] = sum;
  }
}

Kernel mix_rows(const MixRows& op, const Signature& node, Gpu& gpu) {
  const auto lists = std::make_shared<std::array<DeviceList, 2>>();
  return {[=, &gpu, y = node.outputs[0]](const KernelArgs& args) {
    launch(gpu, mix_table, blocks_for(gpu, y.elements()),
           {y.shape[0], y.channels(), (*lists)[0].holding(gpu, op.mixture->starts),
            (*lists)[1].holding(gpu, op.mixture->terms), args.in(MixRows::kTable),
            args.in(MixRows::kFirst), args.out(0)});
  }};
}

struct StepMixing {
  const StepValues* step;
  std::int64_t steps;
  std::int64_t rows;
  std::int64_t channels;
  const float* matrix;
  const float* x;
  float* y;
};

__global__ void mix_sequences(StepMixing work) {
  const std::int64_t elements = work.step->samples * work.rows * work.channels;
  for (std::int64_t i = first_item(); i < elements; i += item_stride()) {
    const std::int64_t row = i / work.channels;
    const float* x = work.x + row / work.rows * work.steps * work.channels + i % work.channels;
    const float* weights = work.matrix + row % work.rows * work.steps;
    float sum = 0;
    for (std::int64_t step = 0; step < work.steps; ++step)
      sum += weights[step] * x[step * work.channels];
    work.y[i] = sum;
  }
}

Kernel mix_steps(const MixSteps& op, const Signature& node, Gpu& gpu) {
  return {[op, &gpu, y = node.outputs[0],
           matrix = std::make_shared<DeviceList>()](const KernelArgs& args) {
    launch(gpu, mix_sequences, blocks_for(gpu, y.elements()),
           {args.step, op.steps, op.rows(), y.channels(), matrix->holding(gpu, op.matrix),
            args.in(0), args.out(0)});
  }};
}

}  // namespace

void add_broadcast_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, mix_steps, gpu);
  add_kernel(table, scale, gpu);
  add_kernel(table, pixel_sums<ProductSums>, gpu);
  add_kernel(table, pixel_sums<GlobalAveragePool>, gpu);
  add_kernel(table, shift, gpu);
  add_kernel(table, sample_sum, gpu);
  add_kernel(table, mix_rows, gpu);
}

}  // namespace flatout::cuda
