// A thread keeps to eight channels, whose gates are one byte. It issues the loads of several rows
// before it uses any, so that they wait for memory together; results may overwrite inputs, so the
// compiler could not move them there itself.

#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/gated_norm.h"

namespace flatout::cuda {
namespace {

constexpr int kLanes = kGatesInByte;

// As many as registers allow.
template <class T, bool kPair>
constexpr int kRowsAhead = (kPair ? 2 : 4) / (sizeof(T) / 2);

// A kernel<T, kPair> for a node.
#define FLATOUT_CHOOSE(kernel, dtype, pair)                                                \
  std::array{&kernel<float, false>, &kernel<__half, false>, &kernel<__nv_bfloat16, false>, \
             &kernel<float, true>,  &kernel<__half, true>,  &kernel<__nv_bfloat16, true>}  \
      [type_index(dtype) + ((pair) ? 3 : 0)]

__device__ float through_gate(float value, unsigned gates, int lane) {
  return (gates >> lane & 1) != 0 ? value : 0;
}

// The four inputs of a batch norm that follow its x.
NormTensors norm_after(const KernelArgs& args, int x, float epsilon) {
  return {args.in(x + 1), args.in(x + 2), args.in(x + 3), args.in(x + 4), epsilon};
}

struct Forward {
  RowGrid grid;
  NormTensors norm;
  NormTensors other_norm;
  const void* x;
  const void* residual;  // may be null
  float limit;           // of the clamp
  void* y;
  std::uint8_t* gates;
};

template <class T, bool kPair>
__global__ void __launch_bounds__(kThreads, 2) normalise_and_gate(Forward work) {
  using Values = Vector<T, kLanes>;
  constexpr int kAhead = kRowsAhead<T, false>;
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  NormTerms<kLanes> terms;
  NormTerms<kLanes> other_terms;
  terms.load(work.norm, grid);
  if (kPair) other_terms.load(work.other_norm, grid);
  const int rows = grid.rows();
  for (std::int64_t first = grid.first_row(); first < rows; first += kAhead * grid.row_stride()) {
    Values x[kAhead];
    Values residual[kAhead] = {};
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t index = grid.index_ahead(first, ahead, rows);
      x[ahead] = Values::load(work.x, index);
      if (work.residual != nullptr) residual[ahead] = Values::load(work.residual, index);
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      if (row >= rows) continue;
      float y[kLanes];
      unsigned gates = 0;
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        const float value =
            terms.apply(lane, x[ahead][lane]) +
            (kPair ? other_terms.apply(lane, residual[ahead][lane]) : residual[ahead][lane]);
        // By comparisons, which keep NaN.
        const bool low = value <= 0;
        const bool high = value >= work.limit;
        y[lane] = low ? 0 : high ? work.limit : value;
        if (!low && !high) gates |= 1U << lane;
      }
      packed<T>(y).store(work.y, grid.index(row));
      work.gates[grid.index(row)] = static_cast<std::uint8_t>(gates);
    }
  }
}

Kernel gated_norm(const GatedNorm& op, const Signature& node, Gpu& gpu) {
  const TensorType& y = node.outputs[GatedNorm::kY];
  const RowGrid grid = RowGrid::of_width(gpu, y, kLanes);
  const auto kernel =
      FLATOUT_CHOOSE(normalise_and_gate, y.dtype, node.inputs.has(GatedNorm::kOtherMean));
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), norm_after(args, GatedNorm::kX, op.epsilon),
            norm_after(args, GatedNorm::kResidual, op.epsilon), args.in(GatedNorm::kX),
            args.in(GatedNorm::kResidual), op.clamp == Clamp::relu6 ? kRelu6Limit : HUGE_VALF,
            args.out(GatedNorm::kY), args.out<std::uint8_t>(GatedNorm::kGates)});
  };
  return {enqueue, 0, {{GatedNorm::kResidual, GatedNorm::kY}, {GatedNorm::kX, GatedNorm::kY}}};
}

// What is summed for each channel: dy, and its products with each norm's centred input.
enum Term { kPlain, kWithX, kWithOtherX, kTerms };

struct Summation {
  RowGrid grid;
  const void* x[2];
  const float* mean[2];
  const void* dy;
  const void* more_dy;  // may be null
  int full_width;       // of the map, if more_dy is halved; else 0
  const std::uint8_t* gates;
  void* gated_dy;   // may be null
  float* partials;  // [terms][blocks down the rows][channels]
};

// Of this thread's vector for a row in a halved map, or -1 if that has none.
__device__ int halved_index(const RowGrid& grid, int width, int row) {
  const int sample = row / grid.sample_rows;
  const int y = row % grid.sample_rows / width;
  const int x = row % grid.sample_rows % width;
  const int lines = sample * ((grid.sample_rows / width + 1) / 2) + y / 2;
  return ((y | x) & 1) != 0 ? -1 : static_cast<int>(grid.index(lines * ((width + 1) / 2) + x / 2));
}

__device__ void write_block_sums(const RowGrid& grid, const float (&own)[kLanes], float* partials) {
  __shared__ float shared[kThreads * kLanes];
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) shared[threadIdx.x * kLanes + lane] = own[lane];
  __syncthreads();
  const int width = grid.lanes * kLanes;
  const int channel = static_cast<int>(blockIdx.x * width + threadIdx.x);
  if (static_cast<int>(threadIdx.x) < width && channel < grid.vectors * kLanes) {
    float sum = 0;
    for (int level = 0; level < grid.depth; ++level) sum += shared[level * width + threadIdx.x];
    partials[blockIdx.y * grid.vectors * kLanes + channel] = sum;
  }
  __syncthreads();  // before another call overwrites it
}

template <class T, bool kPair>
__global__ void __launch_bounds__(kThreads, 2) gate_and_sum(Summation work) {
  using Values = Vector<T, kLanes>;
  constexpr int kAhead = kRowsAhead<T, kPair>;
  constexpr int kNorms = kPair ? 2 : 1;
  const RowGrid& grid = work.grid;
  const int rows = grid.is_idle() ? 0 : grid.rows();
  float centre[kNorms][kLanes] = {};
  float sums[1 + kNorms][kLanes] = {};
#pragma unroll
  for (int i = 0; i < kNorms * kLanes; ++i) {
    if (rows > 0)
      centre[i / kLanes][i % kLanes] = work.mean[i / kLanes][grid.vector() * kLanes + i % kLanes];
  }
  for (std::int64_t first = grid.first_row(); first < rows; first += kAhead * grid.row_stride()) {
    Values x[kNorms][kAhead];
    Values dy[kAhead];
    Values more_dy[kAhead] = {};
    unsigned gates[kAhead];
    int more_at[kAhead];
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      more_at[ahead] = work.more_dy == nullptr || row >= rows ? -1
                       : work.full_width > 0
                           ? halved_index(grid, work.full_width, static_cast<int>(row))
                           : static_cast<int>(grid.index(row));
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t index = grid.index_ahead(first, ahead, rows);
#pragma unroll
      for (int norm = 0; norm < kNorms; ++norm) x[norm][ahead] = Values::load(work.x[norm], index);
      dy[ahead] = Values::load(work.dy, index);
      if (more_at[ahead] >= 0) more_dy[ahead] = Values::load(work.more_dy, more_at[ahead]);
      gates[ahead] = work.gates[index];
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      if (row >= rows) continue;
      float gated[kLanes];
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        const float value =
            through_gate(dy[ahead][lane] + more_dy[ahead][lane], gates[ahead], lane);
        gated[lane] = value;
        sums[kPlain][lane] += value;
#pragma unroll
        for (int norm = 0; norm < kNorms; ++norm)
          sums[kWithX + norm][lane] += value * (x[norm][ahead][lane] - centre[norm][lane]);
      }
      if (work.gated_dy != nullptr) packed<T>(gated).store(work.gated_dy, grid.index(row));
    }
  }
#pragma unroll
  for (int term = 0; term <= kNorms; ++term)
    write_block_sums(grid, sums[term], work.partials + term * gridDim.y * grid.vectors * kLanes);
}

struct Totalling {
  const float* partials;
  int count;  // for each term and channel
  int channels;
  float epsilon;
  const float* variances[kTerms];  // whose deviation divides the sum; null for the plain one
  float* totals[kTerms];
  float* plain_copy;  // may be null
};

// A block for each term of eight channels.
__global__ void total_partials(Totalling work) {
  constexpr int kSlices = kThreads / kLanes;
  __shared__ float slices[kThreads];
  const int slice = static_cast<int>(threadIdx.x) / kLanes;
  const int c = static_cast<int>(blockIdx.x * kLanes + threadIdx.x % kLanes);
  const auto term = static_cast<int>(blockIdx.y);
  float sum = 0;
#pragma unroll 8
  for (int part = slice; part < work.count; part += kSlices)
    sum += work.partials[(term * work.count + part) * work.channels + c];
  slices[threadIdx.x] = sum;
  __syncthreads();
  if (slice > 0) return;
  for (int other = 1; other < kSlices; ++other) sum += slices[other * kLanes + threadIdx.x];
  if (term != kPlain) sum /= sqrtf(work.variances[term][c] + work.epsilon);
  work.totals[term][c] = sum;
  if (term == kPlain && work.plain_copy != nullptr) work.plain_copy[c] = sum;
}

Kernel sums(const GatedNormSums& op, const Signature& node, Gpu& gpu) {
  using Sums = GatedNormSums;
  const TensorType& x = node.inputs[Sums::kX];
  const bool pair = node.inputs.has(Sums::kOtherX);
  const int full_width = op.halved ? static_cast<int>(x.shape[2]) : 0;
  const unsigned terms = pair ? kTerms : kWithOtherX;
  const RowGrid grid = RowGrid::of_width(gpu, x, kLanes);
  const auto kernel = FLATOUT_CHOOSE(gate_and_sum, x.dtype, pair);
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    auto* partials = static_cast<float*>(args.scratch);
    launch(gpu, kernel, grid.blocks,
           {grid.at(args),
            {args.in(Sums::kX), args.in(Sums::kOtherX)},
            {args.in(Sums::kMean), args.in(Sums::kOtherMean)},
            args.in(Sums::kDy),
            args.in(Sums::kMoreDy),
            full_width,
            args.in<std::uint8_t>(Sums::kGates),
            args.out(Sums::kGatedDy),
            partials});
    launch(gpu, total_partials, dim3(grid.vectors, terms),
           {partials,
            static_cast<int>(grid.blocks.y),
            grid.vectors * kLanes,
            op.epsilon,
            {nullptr, args.in(Sums::kVariance), args.in(Sums::kOtherVariance)},
            {args.out(Sums::kDShift), args.out(Sums::kDScale), args.out(Sums::kOtherDScale)},
            args.out(Sums::kOtherDShift)});
  };
  return {enqueue,
          std::int64_t{sizeof(float)} * terms * grid.blocks.y * x.channels(),
          {{Sums::kDy, Sums::kGatedDy}}};
}

struct Backward {
  RowGrid grid;
  NormTensors norm[2];
  const void* x[2];
  const void* dy;
  const std::uint8_t* gates;  // null for a pair
  void* dx[2];
};

template <class T, bool kPair>
__global__ void __launch_bounds__(kThreads, 2) gate_and_propagate(Backward work) {
  using Values = Vector<T, kLanes>;
  constexpr int kAhead = kRowsAhead<T, kPair>;
  constexpr int kNorms = kPair ? 2 : 1;
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  NormTerms<kLanes> terms[kNorms];
#pragma unroll
  for (int norm = 0; norm < kNorms; ++norm) terms[norm].load(work.norm[norm], grid);
  const int rows = grid.rows();
  for (std::int64_t first = grid.first_row(); first < rows; first += kAhead * grid.row_stride()) {
    Values x[kNorms][kAhead];
    Values dy[kAhead];
    unsigned gates[kAhead];
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t index = grid.index_ahead(first, ahead, rows);
#pragma unroll
      for (int norm = 0; norm < kNorms; ++norm) x[norm][ahead] = Values::load(work.x[norm], index);
      dy[ahead] = Values::load(work.dy, index);
      gates[ahead] = kPair ? 0xff : work.gates[index];
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      if (row >= rows) continue;
#pragma unroll
      for (int norm = 0; norm < kNorms; ++norm) {
        float dx[kLanes];
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          dx[lane] = terms[norm].apply(lane, x[norm][ahead][lane],
                                       through_gate(dy[ahead][lane], gates[ahead], lane));
        }
        packed<T>(dx).store(work.dx[norm], grid.index(row));
      }
    }
  }
}

Kernel data_grad(const GatedNormDataGrad& op, const Signature& node, Gpu& gpu) {
  using Grad = GatedNormDataGrad;
  const TensorType& x = node.inputs[Grad::kX];
  const RowGrid grid = RowGrid::of_width(gpu, x, kLanes);
  const auto kernel = FLATOUT_CHOOSE(gate_and_propagate, x.dtype, node.inputs.has(Grad::kOtherX));
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    const NormTensors other{args.in(Grad::kOtherMean),
                            args.in(Grad::kOtherVariance),
                            args.in(Grad::kOtherScale),
                            nullptr,
                            op.epsilon,
                            args.in(Grad::kOtherDScale),
                            args.in(Grad::kOtherDShift)};
    launch(gpu, kernel, grid.blocks,
           {grid.at(args),
            {backward_norm(args, op.epsilon), other},
            {args.in(Grad::kX), args.in(Grad::kOtherX)},
            args.in(Grad::kDy),
            args.in<std::uint8_t>(Grad::kGates),
            {args.out(Grad::kDx), args.out(Grad::kOtherDx)}});
  };
  return {enqueue, 0, {{Grad::kX, Grad::kDx}, {Grad::kOtherX, Grad::kOtherDx}}};
}

}  // namespace

void add_gated_norm_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, gated_norm, gpu);
  add_kernel(table, sums, gpu);
  add_kernel(table, data_grad, gpu);
}

}  // namespace flatout::cuda
