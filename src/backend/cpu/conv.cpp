#include "ops/conv.h"

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"

namespace flatout::cpu {
namespace {

std::shared_ptr<Convolution> make_convolution(const ConvShape& shape, Direction direction,
                                              ScratchLayout& scratch, Workers workers) {
  if (shape.is_depthwise()) return make_depthwise_convolution(shape, direction, scratch, workers);
  return suits_winograd(shape) ? make_winograd_convolution(shape, direction, scratch, workers)
                               : make_direct_convolution(shape, direction, scratch, workers);
}

Packing packing_of(const std::shared_ptr<Convolution>& convolution, int weight) {
  return {weight, convolution->packed_floats() * std::int64_t{sizeof(float)},
          [=](const KernelArgs& args) {
            convolution->pack(args.in(weight), static_cast<float*>(args.packed));
          }};
}

Kernel conv(const Conv& op, const Signature& node, Workers workers) {
  const ConvShape shape(op.window, op.groups, node.inputs[Conv::kX].shape,
                        node.outputs[Conv::kY].shape);
  ScratchLayout scratch;
  const auto convolution = make_convolution(shape, Direction::forward, scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    const std::int64_t chunks =
        convolution->run(args, args.in(Conv::kX),
                         {.destination = args.out(Conv::kY),
                          .bias = args.in(Conv::kBias),
                          .residual = args.in(Conv::kResidual),
                          .activation = op.activation,
                          .summing = op.moments ? Summing::moments : Summing::none});
    if (!op.moments) return;
    convolution->sums().moments(args, chunks, args.out(Conv::kMean), args.out(Conv::kVariance));
  };
  return {enqueue,
          scratch.bytes(),
          {{Conv::kResidual, Conv::kY}},
          packing_of(convolution, Conv::kWeight)};
}

Kernel data_grad(const ConvDataGrad& op, const Signature& node, Workers workers) {
  using Grad = ConvDataGrad;
  const ConvShape shape(op.window, op.groups, op.x_shape, node.inputs[Grad::kDy].shape);
  const bool with_norm = node.inputs.has(Grad::kNormX);
  ScratchLayout scratch;
  const auto convolution = make_convolution(shape, Direction::data_gradient, scratch, workers);
  const auto enqueue = [=, epsilon = op.epsilon, gated_by = op.gated_by](const KernelArgs& args) {
    const std::int64_t chunks =
        convolution->run(args, args.in(Grad::kDy),
                         {.destination = args.out(Grad::kDx),
                          .residual = args.in(Grad::kResidual),
                          .gate = args.in(Grad::kGate),
                          .gated_by = gated_by,
                          .summing = with_norm ? Summing::with_norm : Summing::none,
                          .norm_x = args.in(Grad::kNormX),
                          .mean = args.in(Grad::kMean)});
    if (!with_norm) return;
    convolution->sums().norm_gradients(args, chunks, args.in(Grad::kVariance), epsilon,
                                       args.out(Grad::kDScale), args.out(Grad::kDShift));
  };
  return {enqueue,
          scratch.bytes(),
          {{Grad::kResidual, Grad::kDx}, {Grad::kGate, Grad::kDx}},
          packing_of(convolution, Grad::kWeight)};
}

Kernel weight_grad(const ConvWeightGrad& op, const Signature& node, Workers workers) {
  const ConvShape shape(op.window, op.groups, node.inputs[ConvWeightGrad::kX].shape,
                        node.inputs[ConvWeightGrad::kDy].shape);
  if (shape.is_depthwise()) return make_depthwise_weight_grad(shape, workers);
  return suits_winograd(shape) ? make_winograd_weight_grad(shape, workers)
                               : make_direct_weight_grad(shape, workers);
}

}  // namespace

void add_conv_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, conv);
  add_kernel(table, workers, data_grad);
  add_kernel(table, workers, weight_grad);
}

}  // namespace flatout::cpu
