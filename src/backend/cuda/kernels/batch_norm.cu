#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/batch_norm.h"
#include "ops/exchange.h"

namespace flatout::cuda {
namespace {

struct Affine {
  RowGrid grid;
  NormTensors norm;
  const void* x;      // null for the gradient with fixed moments
  const void* other;  // the residual or dy; may be null
  Clamp clamp;
  void* y;
};

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 2) apply_affine(Affine work) {
  using Values = Vector<T, V>;
  constexpr int kAhead = 4;  // rows in flight, as registers allow
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  NormTerms<V> terms;
  terms.load(work.norm, grid);
  const int rows = grid.rows();
  for (std::int64_t first = grid.first_row(); first < rows; first += kAhead * grid.row_stride()) {
    Values x[kAhead] = {};
    Values other[kAhead] = {};
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t index = grid.index_ahead(first, ahead, rows);
      if (work.x != nullptr) x[ahead] = Values::load(work.x, index);
      if (work.other != nullptr) other[ahead] = Values::load(work.other, index);
    }
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const std::int64_t row = first + ahead * grid.row_stride();
      if (row >= rows) continue;
      float y[V];
#pragma unroll
      for (int lane = 0; lane < V; ++lane)
        y[lane] = apply_clamp(terms.apply(lane, x[ahead][lane], other[ahead][lane]), work.clamp);
      packed<T>(y).store(work.y, grid.index(row));
    }
  }
}

Kernel batch_norm(const BatchNorm& op, const Signature& node, Gpu& gpu) {
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(apply_affine)[grid.variant];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), forward_norm(args, op.epsilon), args.in(BatchNorm::kX),
            args.in(BatchNorm::kResidual), op.clamp, args.out(0)});
  };
  return {enqueue, 0, {{BatchNorm::kResidual, 0}, {BatchNorm::kX, 0}}};
}

Kernel data_grad(const BatchNormDataGrad& op, const Signature& node, Gpu& gpu) {
  using Grad = BatchNormDataGrad;
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(apply_affine)[grid.variant];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), backward_norm(args, op.epsilon), args.in(Grad::kX), args.in(Grad::kDy),
            Clamp::none, args.out(0)});
  };
  return {enqueue, 0, {{Grad::kDy, 0}, {Grad::kX, 0}}};
}

struct Fold {
  NormTensors norm;
  const float* weight;
  const float* bias;
  std::int64_t length;  // of a filter
  float* folded_weight;
  float* folded_bias;
};

// A block for each filter.
__global__ void fold_filters(Fold work) {
  const unsigned k = blockIdx.x;
  const bool normalises = work.norm.mean != nullptr;
  const float factor =
      work.norm.scale[k] / (normalises ? sqrtf(work.norm.variance[k] + work.norm.epsilon) : 1);
  for (std::int64_t i = k * work.length + threadIdx.x; i < (k + 1) * work.length; i += kThreads) {
    work.folded_weight[i] = work.weight[i] * factor;
  }
  if (threadIdx.x > 0) return;
  const float bias = work.bias != nullptr ? work.bias[k] : 0;
  work.folded_bias[k] =
      normalises ? (bias - work.norm.mean[k]) * factor + work.norm.shift[k] : bias * factor;
}

Kernel fold(const FoldBatchNorm& op, const Signature& node, Gpu& gpu) {
  return {[op, &gpu, weight = node.outputs[FoldBatchNorm::kFoldedWeight]](const KernelArgs& args) {
    launch(gpu, fold_filters, static_cast<unsigned>(weight.shape[0]),
           {forward_norm(args, op.epsilon), args.in(FoldBatchNorm::kWeight),
            args.in(FoldBatchNorm::kBias), weight.sample_elements(),
            args.out(FoldBatchNorm::kFoldedWeight), args.out(FoldBatchNorm::kFoldedBias)});
  }};
}

struct Merge {
  const float* moments;
  const float* shares;
  std::int64_t ranks;
  std::int64_t channels;
  float* mean;
  float* variance;
};

__global__ void merge_channels(Merge work) {
  for (std::int64_t c = first_item(); c < work.channels; c += item_stride()) {
    float mean = 0;
    for (int rank = 0; rank < work.ranks; ++rank) {
      mean += work.shares[rank] * work.moments[2 * rank * work.channels + c];
    }
    float variance = 0;
    for (int rank = 0; rank < work.ranks; ++rank) {
      const float* own = work.moments + 2 * rank * work.channels + c;
      variance += work.shares[rank] * (own[work.channels] + (*own - mean) * (*own - mean));
    }
    work.mean[c] = mean;
    work.variance[c] = variance;
  }
}

Kernel merge_moments(const MergeMoments& /*op*/, const Signature& node, Gpu& gpu) {
  const std::int64_t ranks = node.inputs[MergeMoments::kShares].elements();
  return {[&gpu, ranks, channels = node.outputs[0].elements()](const KernelArgs& args) {
    launch(gpu, merge_channels, blocks_for(gpu, channels),
           {args.in(MergeMoments::kMoments), args.in(MergeMoments::kShares), ranks, channels,
            args.out(0), args.out(1)});
  }};
}

}  // namespace

NormTensors forward_norm(const KernelArgs& args, float epsilon) {
  return {args.in(BatchNorm::kMean), args.in(BatchNorm::kVariance), args.in(BatchNorm::kScale),
          args.in(BatchNorm::kShift), epsilon};
}

NormTensors backward_norm(const KernelArgs& args, float epsilon) {
  using Grad = BatchNormDataGrad;
  return {args.in(Grad::kMean),   args.in(Grad::kVariance), args.in(Grad::kScale), nullptr, epsilon,
          args.in(Grad::kDScale), args.in(Grad::kDShift)};
}

void add_batch_norm_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, batch_norm, gpu);
  add_kernel(table, data_grad, gpu);
  add_kernel(table, fold, gpu);
  add_kernel(table, merge_moments, gpu);
}

}  // namespace flatout::cuda
