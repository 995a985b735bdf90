#include "backend/cuda/kernels/row_grid.cuh"
#include "ops/unary.h"

namespace flatout::cuda {
namespace {

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ float normal_cdf(float x) { return 0.5F + 0.5F * erff(x * 0.707106781F); }
__device__ float normal_density(float x) { return 0.39894228F * expf(-0.5F * x * x); }
// By comparisons, which keep NaN.
__device__ float hard_sigmoid(float x) { return x < -3 ? 0 : x > 3 ? 1 : x * (1.0F / 6) + 0.5F; }
__device__ float hard_sigmoid_slope(float x) { return fabsf(x) < 3 ? 1.0F / 6 : 0; }

__device__ float value_of(UnaryFunction function, float x) { FLATOUT_RETURN_UNARY_VALUE(function); }

__device__ float derivative_of(UnaryFunction function, float x) {
  FLATOUT_RETURN_UNARY_DERIVATIVE(function);
}

struct Activating {
  RowGrid grid;
  UnaryFunction function;
  const void* x;
  const float* bias;  // may be null
  const void* dy;     // null in the forward direction
  void* result;
};

template <class T, int V>
__global__ void apply_unary(Activating work) {
  const RowGrid& grid = work.grid;
  if (grid.is_idle()) return;
  float bias[V] = {};
#pragma unroll
  for (int lane = 0; lane < V; ++lane) {
    if (work.bias != nullptr) bias[lane] = work.bias[grid.vector() * V + lane];
  }
  for (int row = grid.first_row(); row < grid.rows(); row += grid.row_stride()) {
    const auto x = Vector<T, V>::load(work.x, grid.index(row));
    const auto dy = work.dy != nullptr ? Vector<T, V>::load(work.dy, grid.index(row)) : x;
    float values[V];
#pragma unroll
    for (int lane = 0; lane < V; ++lane) {
      values[lane] = work.dy != nullptr ? dy[lane] * derivative_of(work.function, x[lane])
                                        : value_of(work.function, x[lane] + bias[lane]);
    }
    packed<T, V>(values).store(work.result, grid.index(row));
  }
}

template <class OpType>
Kernel unary(const OpType& op, const Signature& node, Gpu& gpu) {
  const RowGrid grid(gpu, node.outputs[0]);
  const auto kernel = FLATOUT_VARIANTS(apply_unary)[grid.variant];
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), op.function, args.in(UnaryGrad::kX), nullptr, args.in(UnaryGrad::kDy),
            args.out(0)});
  };
  return {enqueue, 0, {{node.inputs.size() - 1, 0}}};
}

}  // namespace

Kernel function_epilogue(Gpu& gpu, const TensorType& type, UnaryFunction function, int bias) {
  const RowGrid grid(gpu, type);
  const auto kernel = FLATOUT_VARIANTS(apply_unary)[grid.variant];
  return {[=, &gpu](const KernelArgs& args) {
    launch(gpu, kernel, grid.blocks,
           {grid.at(args), function, args.out(0), args.in(bias), nullptr, args.out(0)});
  }};
}

void add_unary_kernels(KernelTable& table, Gpu& gpu) {
  add_kernel(table, unary<Unary>, gpu);
  add_kernel(table, unary<UnaryGrad>, gpu);
}

}  // namespace flatout::cuda
