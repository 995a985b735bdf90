// The Epilogue, and the ops that are nothing more than one.

#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/batch_norm.h"
#include "ops/elementwise.h"

namespace flatout::cuda {
namespace {

// Two sums over some rows of one channel. For moments they are of the distances from `centre`,
// which is one of the values, and of their squares; that stays accurate far from 0.
struct Partial {
  float count;
  float centre;
  float a;
  float b;
};

// Merges `count` partials that lie `stride` apart, around the centre of the first. If any has rows,
// the first has.
__device__ Partial merge(const Partial* partials, int count, int stride, bool moments) {
  Partial total = partials[0];
  for (int index = 1; index < count; ++index) {
    const Partial part = partials[index * stride];
    const float away = moments ? part.centre - total.centre : 0;
    total.count += part.count;
    total.a += part.a + part.count * away;
    total.b += moments ? part.b + away * (2 * part.a + part.count * away) : part.b;
  }
  return total;
}

struct RowPass {
  RowGrid grid;
  Epilogue epilogue;
  Partial* partials;  // [blocks down the rows][channels]
};

template <int V>
__device__ void write_block_partials(const RowPass& pass, const Partial (&own)[V], bool moments) {
  __shared__ Partial shared[kThreads * V];
  const RowGrid& grid = pass.grid;
#pragma unroll
  for (int lane = 0; lane < V; ++lane) shared[threadIdx.x * V + lane] = own[lane];
  __syncthreads();
  const int width = grid.lanes * V;
  const int channel = static_cast<int>(blockIdx.x * width + threadIdx.x);
  if (static_cast<int>(threadIdx.x) >= width || channel >= grid.vectors * V) return;
  pass.partials[blockIdx.y * grid.vectors * V + channel] =
      merge(shared + threadIdx.x, grid.depth, width, moments);
}

template <class T, int V, Summing kSumming>
__global__ void __launch_bounds__(kThreads, 2) run_epilogue(RowPass pass) {
  using Values = Vector<T, V>;
  constexpr bool kMoments = kSumming == Summing::moments;
  // Rows whose loads are in flight together; results may overwrite inputs, so they come first.
  constexpr int kAhead = kSumming == Summing::gradients ? 2 : 4;
  const RowGrid& grid = pass.grid;
  const Epilogue& work = pass.epilogue;
  const bool gated = !kMoments && work.gate != nullptr;
  const bool with_norm = kSumming == Summing::gradients && work.norm_x != nullptr;
  const int rows = grid.is_idle() ? 0 : grid.rows();
  float bias[V] = {};
  float centre[V] = {};
  Partial sums[V] = {};
#pragma unroll
  for (int lane = 0; lane < V; ++lane) {
    if (rows > 0 && work.bias != nullptr) bias[lane] = work.bias[grid.vector() * V + lane];
    if (rows > 0 && with_norm) centre[lane] = work.mean[grid.vector() * V + lane];
  }
  float count = 0;
  for (std::int64_t first = grid.first_row(); first < rows; first += kAhead * grid.row_stride()) {
    Values source[kAhead] = {};
    Values residual[kAhead] = {};
    Values gate[kAhead] = {};
    Values x[kAhead] = {};
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t index = grid.index_ahead(first, ahead, rows);
      source[ahead] = Values::load(work.source, index);
      if (work.residual != nullptr) residual[ahead] = Values::load(work.residual, index);
      if (gated) gate[ahead] = Values::load(work.gate, index);
      if (with_norm) x[ahead] = Values::load(work.norm_x, index);
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      if (row >= rows) continue;
      float result[V];
#pragma unroll
      for (int lane = 0; lane < V; ++lane) {
        float value =
            apply_clamp(source[ahead][lane] + bias[lane] + residual[ahead][lane], work.clamp);
        const float opening = gate[ahead][lane];
        const bool open = opening > 0 && (work.gated_by != Clamp::relu6 || opening < kRelu6Limit);
        if (gated && !open) value = 0;
        result[lane] = value;
        if (kMoments) {
          if (count == 0) centre[lane] = value;
          sums[lane].a += value - centre[lane];
          sums[lane].b += (value - centre[lane]) * (value - centre[lane]);
        } else if (kSumming == Summing::gradients) {
          sums[lane].a += value * (x[ahead][lane] - centre[lane]);
          sums[lane].b += value;
        }
      }
      ++count;
      if (work.destination != nullptr) packed<T>(result).store(work.destination, grid.index(row));
    }
  }
  if constexpr (kSumming != Summing::none) {
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      sums[lane].count = count;
      sums[lane].centre = centre[lane];
    }
    write_block_partials(pass, sums, kMoments);
  }
}

constexpr int kFinishedChannels = 8;  // by each block

struct Finish {
  Epilogue epilogue;
  const Partial* partials;
  int count;  // for each channel
  int channels;
  bool moments;
};

__global__ void finish_sums(Finish work) {
  constexpr int kSlices = kThreads / kFinishedChannels;
  __shared__ Partial slices[kThreads];
  const int slice = static_cast<int>(threadIdx.x) / kFinishedChannels;
  const int c = static_cast<int>(blockIdx.x * kFinishedChannels + threadIdx.x % kFinishedChannels);
  Partial own{};
  if (c < work.channels && slice < work.count) {
    own =
        merge(work.partials + slice * work.channels + c,
              (work.count - slice + kSlices - 1) / kSlices, kSlices * work.channels, work.moments);
  }
  slices[threadIdx.x] = own;
  __syncthreads();
  if (slice > 0 || c >= work.channels) return;
  const Partial total = merge(slices + threadIdx.x, kSlices, kFinishedChannels, work.moments);
  const Epilogue& results = work.epilogue;
  if (work.moments) {
    const float away = total.a / total.count;
    const float variance = total.b / total.count - away * away;
    results.first[c] = total.centre + away;
    results.second[c] = variance < 0 ? 0 : variance;
    return;
  }
  if (results.first != nullptr)
    results.first[c] = total.a / sqrtf(results.variance[c] + results.epsilon);
  results.second[c] = total.b;
}

// For an op that only reads its first input's shape.
Kernel pass_over(const Signature& node, Gpu& gpu, Summing summing, std::vector<InPlace> in_place,
                 std::function<Epilogue(const KernelArgs&)> describe) {
  Kernel kernel = epilogue_kernel(gpu, node.inputs[0], summing, std::move(describe));
  kernel.in_place = std::move(in_place);
  return kernel;
}

Kernel relu(const Relu& op, const Signature& node, Gpu& gpu) {
  return pass_over(node, gpu, Summing::none, {{0, 0}}, [op](const KernelArgs& args) {
    return Epilogue{.source = args.in(0), .destination = args.out(0), .clamp = op.clamp};
  });
}

Kernel relu_grad(const ReluGrad& op, const Signature& node, Gpu& gpu) {
  return pass_over(node, gpu, Summing::none, {{ReluGrad::kDy, 0}}, [op](const KernelArgs& args) {
    return Epilogue{.source = args.in(ReluGrad::kDy),
                    .destination = args.out(0),
                    .gate = args.in(ReluGrad::kGate),
                    .gated_by = op.gated_by};
  });
}

Kernel add(const Add& /*op*/, const Signature& node, Gpu& gpu) {
  return pass_over(node, gpu, Summing::none, {{0, 0}, {1, 0}}, [](const KernelArgs& args) {
    return Epilogue{.source = args.in(0), .destination = args.out(0), .residual = args.in(1)};
  });
}

Kernel channel_sum(const ChannelSum& /*op*/, const Signature& node, Gpu& gpu) {
  return pass_over(node, gpu, Summing::gradients, {}, [](const KernelArgs& args) {
    return Epilogue{.source = args.in(0), .second = args.out(0)};
  });
}

Kernel moments(const Moments& /*op*/, const Signature& node, Gpu& gpu) {
  return pass_over(node, gpu, Summing::moments, {}, [](const KernelArgs& args) {
    return Epilogue{.source = args.in(0),
                    .first = args.out(Moments::kMean),
                    .second = args.out(Moments::kVariance)};
  });
}

Kernel parameter_grad(const BatchNormParameterGrad& op, const Signature& node, Gpu& gpu) {
  using Grad = BatchNormParameterGrad;
  return pass_over(node, gpu, Summing::gradients, {{Grad::kDy, Grad::kGatedDy}},
                   [op](const KernelArgs& args) {
                     return Epilogue{.source = args.in(Grad::kDy),
                                     .destination = args.out(Grad::kGatedDy),
                                     .gate = args.in(Grad::kGate),
                                     .gated_by = op.gated_by,
                                     .norm_x = args.in(Grad::kX),
                                     .mean = args.in(Grad::kMean),
                                     .variance = args.in(Grad::kVariance),
                                     .epsilon = op.epsilon,
                                     .first = args.out(Grad::kDScale),
                                     .second = args.out(Grad::kDShift)};
                   });
}

}  // namespace

Kernel epilogue_kernel(Gpu& gpu, const TensorType& type, Summing summing,
                       std::function<Epilogue(const KernelArgs&)> describe) {
  const RowGrid grid(gpu, type);
  const std::array variants{FLATOUT_VARIANTS(run_epilogue, Summing::none),
                            FLATOUT_VARIANTS(run_epilogue, Summing::moments),
                            FLATOUT_VARIANTS(run_epilogue, Summing::gradients)};
  const auto kernel = variants[static_cast<int>(summing)][grid.variant];
  const auto channels = static_cast<int>(type.channels());
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    const Epilogue epilogue = describe(args);
    auto* partials = static_cast<Partial*>(args.scratch);
    launch(gpu, kernel, grid.blocks, {grid.at(args), epilogue, partials});
    if (summing == Summing::none) return;
    launch(gpu, finish_sums, static_cast<unsigned>(divide_up(channels, kFinishedChannels)),
           {epilogue, partials, static_cast<int>(grid.blocks.y), channels,
            summing == Summing::moments});
  };
  return {enqueue,
          summing == Summing::none ? 0 : std::int64_t{sizeof(Partial)} * grid.blocks.y * channels};
}

void add_row_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, relu, gpu);
  add_kernel(table, relu_grad, gpu);
  add_kernel(table, add, gpu);
  add_kernel(table, channel_sum, gpu);
  add_kernel(table, moments, gpu);
  add_kernel(table, parameter_grad, gpu);
}

}  // namespace flatout::cuda
