#pragma once

#include "backend/cuda/blas.h"
#include "backend/cuda/convolutions.h"
#include "backend/cuda/gpu.h"
#include "backend/kernel_table.h"
#include "ops/clamp.h"
#include "ops/unary_functions.h"

namespace flatout::cuda {

void add_conv_kernels(KernelTable& table, Gpu& gpu, Convolutions& convolutions);
void add_linear_kernels(KernelTable& table, Gpu& gpu, const Blas& blas);
void add_lstm_kernels(KernelTable& table, Gpu& gpu, const Blas& blas);
void add_int8_kernels(KernelTable& table, Gpu& gpu, const Blas& blas);
void add_row_kernels(KernelTable& table, Gpu& gpu);
void add_batch_norm_kernels(KernelTable& table, Gpu& gpu);
void add_gated_norm_kernels(KernelTable& table, Gpu& gpu);
void add_space_to_depth_kernels(KernelTable& table, Gpu& gpu);
void add_cast_kernels(KernelTable& table, Gpu& gpu);
void add_unary_kernels(KernelTable& table, Gpu& gpu);
void add_layer_norm_kernels(KernelTable& table, Gpu& gpu);
void add_attention_kernels(KernelTable& table, Gpu& gpu, const Blas& blas);
void add_broadcast_kernels(KernelTable& table, Gpu& gpu);
void add_pool_kernels(KernelTable& table, Gpu& gpu);
void add_elementwise_kernels(KernelTable& table, Gpu& gpu);
void add_layout_kernels(KernelTable& table, Gpu& gpu);
void add_loss_kernels(KernelTable& table, Gpu& gpu);
void add_update_kernels(KernelTable& table, Gpu& gpu);

// prepare(op, node, context...) returns the Kernel.
template <class OpType, class... Context>
void add_kernel(KernelTable& table, Kernel (*prepare)(const OpType&, const Signature&, Context&...),
                std::type_identity_t<Context>&... context) {
  table.add<OpType>(
      [prepare, pointers = std::tuple(&context...)](const OpType& op, const Signature& node) {
        return std::apply([&](Context*... each) { return prepare(op, node, *each...); }, pointers);
      });
}

// One pass over the filled rows of a batch:
//   destination = gate(clamp(source + bias + residual)), and sums of that for each channel.
struct Epilogue {
  const void* source = nullptr;
  void* destination = nullptr;  // may be any of the other tensors, or null
  const float* bias = nullptr;
  const void* residual = nullptr;
  Clamp clamp = Clamp::none;
  const void* gate = nullptr;
  Clamp gated_by = Clamp::relu;

  // For Summing::gradients, batch norm's input and moments. Without them, only `second` is made.
  const void* norm_x = nullptr;
  const float* mean = nullptr;
  const float* variance = nullptr;
  float epsilon = 0;
  float* first = nullptr;   // the mean, or the scale's gradient
  float* second = nullptr;  // the variance, or the plain sum
};

enum class Summing { none, moments, gradients };

// A kernel that runs the Epilogue that `describe` gives for its arguments.
Kernel epilogue_kernel(Gpu& gpu, const TensorType& type, Summing summing,
                       std::function<Epilogue(const KernelArgs&)> describe);

// Adds the bias at that input, if there is one, to the first output, and applies the function.
Kernel function_epilogue(Gpu& gpu, const TensorType& type, UnaryFunction function, int bias);

// Zeroes a batch's unfilled rows, for the libraries, which sum over all of them. For a whole batch
// it launches nothing.
void clear_unfilled_rows(Gpu& gpu, const TensorType& type, void* tensor, const KernelArgs& args);

// From or to fp32, which is the other one of the two.
void convert(Gpu& gpu, const TensorType& half, bool widens, const void* from, void* to);

}  // namespace flatout::cuda
