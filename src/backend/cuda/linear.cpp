#include "ops/linear.h"

#include "backend/cuda/kernels.h"

namespace flatout::cuda {
namespace {

// A tensor as a matrix with a row for each index of its first dimension.
Matrix matrix_of(const TensorType& type, const void* data, bool transposed = false) {
  return {data, type.dtype, type.sample_elements(), transposed};
}

Kernel linear(const Linear& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  const TensorType x = node.inputs[Linear::kX];
  const TensorType y = node.outputs[0];
  const Enqueue ending = epilogue_kernel(gpu, y, Summing::none, [=](const KernelArgs& args) {
                           return Epilogue{.source = args.outputs[0],
                                           .destination = args.outputs[0],
                                           .bias = args.in(Linear::kBias),
                                           .clamp = op.clamp};
                         }).enqueue;
  const bool changes = node.inputs.has(Linear::kBias) || op.clamp != Clamp::none;
  return {[=, &blas, tf32 = gpu.tf32](const KernelArgs& args) {
    blas.multiply(matrix_of(x, args.inputs[Linear::kX]),
                  matrix_of(x, args.inputs[Linear::kWeight], true), matrix_of(y, args.outputs[0]),
                  y.shape[0], y.channels(), x.sample_elements(), tf32);
    if (changes) ending(args);
  }};
}

Kernel data_grad(const LinearDataGrad& /*op*/, const Signature& node, Gpu& gpu, const Blas& blas) {
  using Grad = LinearDataGrad;
  return {[&blas, tf32 = gpu.tf32, dy = node.inputs[Grad::kDy],
           dx = node.outputs[0]](const KernelArgs& args) {
    blas.multiply(matrix_of(dy, args.inputs[Grad::kDy]), matrix_of(dx, args.inputs[Grad::kWeight]),
                  matrix_of(dx, args.outputs[0]), dx.shape[0], dx.sample_elements(), dy.channels(),
                  tf32);
  }};
}

Kernel weight_grad(const LinearWeightGrad& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  using Grad = LinearWeightGrad;
  const TensorType x = node.inputs[Grad::kX];
  const TensorType dy = node.inputs[Grad::kDy];
  return {[=, &gpu, &blas, tf32 = gpu.tf32](const KernelArgs& args) {
    if (!op.every_row) {
      clear_unfilled_rows(gpu, x, args.inputs[Grad::kX], args);
      clear_unfilled_rows(gpu, dy, args.inputs[Grad::kDy], args);
    }
    blas.multiply(matrix_of(dy, args.inputs[Grad::kDy], true), matrix_of(x, args.inputs[Grad::kX]),
                  matrix_of(x, args.outputs[0]), dy.channels(), x.sample_elements(), x.shape[0],
                  tf32);
  }};
}

}  // namespace

void add_linear_kernels(KernelTable& table, Gpu& gpu, const Blas& blas) {
  add_kernel(table, linear, gpu, blas);
  add_kernel(table, data_grad, gpu, blas);
  add_kernel(table, weight_grad, gpu, blas);
}

}  // namespace flatout::cuda
