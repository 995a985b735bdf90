#include "ops/conv.h"

#include "backend/cuda/kernels.h"
#include "ops/per_channel.h"

namespace flatout::cuda {
namespace {

using Direction = ConvProblem::Direction;
using Describe = std::function<Epilogue(const KernelArgs&)>;

template <class OpType>
ConvProblem problem_of(Direction direction, const OpType& op, const TensorType& x,
                       const TensorType& y, const Gpu& gpu) {
  return {direction, x.dtype,  gpu.tf32 && x.dtype == DType::f32, x.shape, y.shape,
          op.window, op.groups};
}

// They take turns with the scratch memory. The epilogue reads `result` again, and may rewrite it.
Kernel with_epilogue(const Kernel& plain, const Kernel& epilogue, const TensorType& result,
                     bool changes) {
  const auto enqueue = [first = plain.enqueue, second = epilogue.enqueue](const KernelArgs& args) {
    first(args);
    second(args);
  };
  return {.enqueue = enqueue,
          .scratch_bytes = std::max(plain.scratch_bytes, epilogue.scratch_bytes),
          .repeated_bytes = (changes ? 2 : 1) * result.bytes()};
}

// The bias is at `packed` if this stands in for a fused kernel.
Kernel unfused_conv(const Conv& op, const Signature& node, const ConvProblem& problem, Gpu& gpu,
                    Convolutions& convolutions) {
  const auto convolution = convolutions.plan(problem);
  Kernel plain{[=](const KernelArgs& args) {
                 convolution->enqueue(
                     {args.inputs[Conv::kX], args.inputs[Conv::kWeight], args.outputs[Conv::kY]},
                     args.scratch);
               },
               convolution->workspace_bytes()};
  const TensorType& y = node.outputs[Conv::kY];
  if (op.function)
    return with_epilogue(plain, function_epilogue(gpu, y, *op.function, Conv::kBias), y, true);
  const bool biased = node.inputs.has(Conv::kBias);
  const bool changes = biased || node.inputs.has(Conv::kResidual) || op.clamp != Clamp::none;
  if (!changes && !op.moments) return plain;
  const Describe ending = [=](const KernelArgs& args) {
    const float* bias = args.in(Conv::kBias);
    return Epilogue{
        .source = args.outputs[Conv::kY],
        .destination = changes ? args.outputs[Conv::kY] : nullptr,
        .bias = biased && bias == nullptr ? static_cast<const float*>(args.packed) : bias,
        .residual = args.in(Conv::kResidual),
        .clamp = op.clamp,
        .first = args.out(Conv::kMean),
        .second = args.out(Conv::kVariance)};
  };
  return with_epilogue(
      plain, epilogue_kernel(gpu, y, op.moments ? Summing::moments : Summing::none, ending), y,
      changes);
}

void announce_unfused(Gpu& gpu, const CudaError& error) {
  gpu.fall_back("some convolutions run apart from their bias and ReLU", error.what());
}

Kernel fused_conv(const std::shared_ptr<Convolution>& fused, const Kernel& unfused,
                  const TensorType& y, Gpu& gpu) {
  // The packed bias is the fp32 one, and after it the one that cuDNN wants.
  const TensorType bias{y.dtype, {y.channels()}};
  const std::int64_t offset = is_half(y.dtype) ? round_up(per_channel(y).bytes(), 256) : 0;
  const auto pack = [=, &gpu](const KernelArgs& args) {
    gpu.copy(args.packed, args.inputs[Conv::kBias], per_channel(y).bytes());
    if (offset > 0)
      convert(gpu, bias, false, args.packed, static_cast<std::byte*>(args.packed) + offset);
  };
  const auto enqueue = [=, &gpu, works = std::make_shared<bool>(true)](const KernelArgs& args) {
    try {
      if (*works) {
        return fused->enqueue(
            {args.inputs[Conv::kX], args.inputs[Conv::kWeight], args.outputs[Conv::kY],
             static_cast<std::byte*>(args.packed) + offset, args.in(Conv::kResidual)},
            args.scratch);
      }
    } catch (const CudaError& error) {
      *works = false;
      announce_unfused(gpu, error);
    }
    unfused.enqueue(args);
  };
  return {enqueue,
          std::max(fused->workspace_bytes(), unfused.scratch_bytes),
          {},
          Packing{Conv::kBias, offset + bias.bytes(), pack}};
}

Kernel conv(const Conv& op, const Signature& node, Gpu& gpu, Convolutions& convolutions) {
  const TensorType& y = node.outputs[Conv::kY];
  ConvProblem problem = problem_of(Direction::forward, op, node.inputs[Conv::kX], y, gpu);
  Kernel unfused = unfused_conv(op, node, problem, gpu, convolutions);
  // cuDNN's fused engines for grouped layers are its slow general ones.
  const bool fuses =
      node.inputs.has(Conv::kBias) && op.clamp == Clamp::relu && !op.moments && op.groups == 1;
  if (!fuses) return unfused;
  problem.bias = problem.relu = true;
  problem.residual = node.inputs.has(Conv::kResidual);
  try {
    return fused_conv(convolutions.plan(problem), unfused, y, gpu);
  } catch (const CudaError& error) {
    announce_unfused(gpu, error);
    return unfused;
  }
}

Kernel data_grad(const ConvDataGrad& op, const Signature& node, Gpu& gpu,
                 Convolutions& convolutions) {
  using Grad = ConvDataGrad;
  const TensorType& dx = node.outputs[Grad::kDx];
  const auto convolution =
      convolutions.plan(problem_of(Direction::data_gradient, op, dx, node.inputs[Grad::kDy], gpu));
  Kernel plain{[=](const KernelArgs& args) {
                 convolution->enqueue(
                     {args.outputs[Grad::kDx], args.inputs[Grad::kWeight], args.inputs[Grad::kDy]},
                     args.scratch);
               },
               convolution->workspace_bytes()};
  if (node.inputs.size() <= Grad::kResidual) return plain;
  const bool changes = node.inputs.has(Grad::kResidual) || node.inputs.has(Grad::kGate);
  const Describe ending = [=](const KernelArgs& args) {
    return Epilogue{.source = args.outputs[Grad::kDx],
                    .destination = changes ? args.outputs[Grad::kDx] : nullptr,
                    .residual = args.in(Grad::kResidual),
                    .gate = args.in(Grad::kGate),
                    .gated_by = op.gated_by,
                    .norm_x = args.in(Grad::kNormX),
                    .mean = args.in(Grad::kMean),
                    .variance = args.in(Grad::kVariance),
                    .epsilon = op.epsilon,
                    .first = args.out(Grad::kDScale),
                    .second = args.out(Grad::kDShift)};
  };
  const Summing summing = node.inputs.has(Grad::kNormX) ? Summing::gradients : Summing::none;
  return with_epilogue(plain, epilogue_kernel(gpu, dx, summing, ending), dx, changes);
}

Kernel weight_grad(const ConvWeightGrad& op, const Signature& node, Gpu& gpu,
                   Convolutions& convolutions) {
  using Grad = ConvWeightGrad;
  const TensorType x = node.inputs[Grad::kX];
  const TensorType dy = node.inputs[Grad::kDy];
  const auto convolution =
      convolutions.plan(problem_of(Direction::weight_gradient, op, x, dy, gpu));
  const auto enqueue = [=, &gpu](const KernelArgs& args) {
    clear_unfilled_rows(gpu, x, args.inputs[Grad::kX], args);
    clear_unfilled_rows(gpu, dy, args.inputs[Grad::kDy], args);
    convolution->enqueue({args.inputs[Grad::kX], args.outputs[0], args.inputs[Grad::kDy]},
                         args.scratch);
  };
  return {enqueue, convolution->workspace_bytes()};
}

}  // namespace

void add_conv_kernels(KernelTable& table, Gpu& gpu, Convolutions& convolutions) {
  add_kernel(table, conv, gpu, convolutions);
  add_kernel(table, data_grad, gpu, convolutions);
  add_kernel(table, weight_grad, gpu, convolutions);
}

}  // namespace flatout::cuda
