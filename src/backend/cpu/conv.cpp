#include "ops/conv.h"

#include "backend/cpu/convolution.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/simd/unary.h"
#include "backend/cpu/simd/winograd.h"

namespace flatout::cpu {
namespace {

template <class OpType>
void add_prologue(const OpType& op, const Operands& inputs, ConvShape& shape) {
  if (inputs.has(OpType::kTerms)) shape.before = op.before;
  shape.function_before = op.function_before;
  shape.has_factors = inputs.has(OpType::kFactors);
}

// Unset for any other op.
std::optional<ConvShape> shape_of(const Signature& node, bool winograd) {
  std::optional<ConvShape> shape;
  if (const auto* op = dynamic_cast<const Conv*>(&node.op)) {
    shape.emplace(op->window, op->groups, node.inputs[Conv::kX].shape, node.outputs[0].shape);
    add_prologue(*op, node.inputs, *shape);
  } else if (const auto* data = dynamic_cast<const ConvDataGrad*>(&node.op)) {
    shape.emplace(data->window, data->groups, data->x_shape, node.inputs[ConvDataGrad::kDy].shape);
  } else if (const auto* weight = dynamic_cast<const ConvWeightGrad*>(&node.op)) {
    shape.emplace(weight->window, weight->groups, node.inputs[ConvWeightGrad::kX].shape,
                  node.inputs[ConvWeightGrad::kDy].shape);
    add_prologue(*weight, node.inputs, *shape);
  }
  if (shape && winograd) {
    shape->winograd_tile = best_winograd_tile(*shape);
    shape->by_strassen = suits_strassen(*shape);
  }
  return shape;
}

std::shared_ptr<Convolution> make_convolution(const ConvShape& shape, Direction direction,
                                              ScratchLayout& scratch, Workers workers) {
  if (shape.is_depthwise()) return make_depthwise_convolution(shape, direction, scratch, workers);
  if (shape.by_strassen) return make_strassen_convolution(shape, direction, scratch, workers);
  return shape.winograd_tile > 0 ? make_winograd_convolution(shape, direction, scratch, workers)
                                 : make_direct_convolution(shape, direction, scratch, workers);
}

double product_share(const ConvShape& shape, bool is_weight_grad) {
  if (shape.by_strassen && !is_weight_grad) return 7.0 / 8;
  if (shape.winograd_tile == 0) return 1;
  const Patches grid{shape.x(), shape.y(), shape.sliding.window.size, shape.winograd_tile};
  return static_cast<double>(grid.planes() * grid.per_sample()) /
         static_cast<double>(grid.taps() * shape.y().height * shape.y().width);
}

Kernel conv(const Conv& op, const ConvShape& shape, Workers workers) {
  ScratchLayout scratch;
  const auto convolution = make_convolution(shape, Direction::forward, scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    const std::int64_t chunks =
        convolution->run(args, args.in(Conv::kX),
                         {.destination = args.out(Conv::kY),
                          .bias = args.in(Conv::kBias),
                          .residual = args.in(Conv::kResidual),
                          .clamp = op.clamp,
                          .function = op.function,
                          .summing = op.moments ? Summing::moments : Summing::none});
    if (!op.moments) return;
    convolution->sums().moments(args, chunks, args.out(Conv::kMean), args.out(Conv::kVariance));
  };
  return {enqueue,
          scratch.bytes(),
          {{Conv::kResidual, Conv::kY}},
          packing_of(convolution, Conv::kWeight)};
}

Kernel data_grad(const ConvDataGrad& op, const ConvShape& shape, Workers workers) {
  using Grad = ConvDataGrad;
  ScratchLayout scratch;
  const auto convolution = make_convolution(shape, Direction::data_gradient, scratch, workers);
  const auto enqueue = [=](const KernelArgs& args) {
    const bool with_norm = args.in(Grad::kNormX) != nullptr;
    const float* terms = args.in(Grad::kTerms);
    const std::int64_t chunks =
        convolution->run(args, args.in(Grad::kDy),
                         {.destination = args.out(Grad::kDx),
                          .residual = args.in(Grad::kResidual),
                          .gate = args.in(terms != nullptr ? Grad::kNormX : Grad::kGate),
                          .gated_by = op.gated_by,
                          .function = op.gate_function,
                          .before_gate = shape.prologue(terms),
                          .summing = with_norm ? Summing::with_norm : Summing::none,
                          .norm_x = args.in(Grad::kNormX),
                          .mean = args.in(Grad::kMean)});
    if (!with_norm) return;
    convolution->sums().norm_gradients(args, chunks, args.in(Grad::kVariance), op.epsilon,
                                       args.out(Grad::kDScale), args.out(Grad::kDShift));
  };
  return {enqueue,
          scratch.bytes(),
          {{Grad::kResidual, Grad::kDx}, {Grad::kGate, Grad::kDx}},
          packing_of(convolution, Grad::kWeight)};
}

Kernel weight_grad(const ConvWeightGrad& /*op*/, const ConvShape& shape, Workers workers) {
  if (shape.is_depthwise()) return make_depthwise_weight_grad(shape, workers);
  return shape.winograd_tile > 0 ? make_winograd_weight_grad(shape, workers)
                                 : make_direct_weight_grad(shape, workers);
}

}  // namespace

Packing packing_of(const std::shared_ptr<Convolution>& convolution, int weight) {
  return {weight, convolution->packed_floats() * std::int64_t{sizeof(float)},
          [=](const KernelArgs& args) {
            convolution->pack(args.in(weight), static_cast<float*>(args.packed));
          }};
}

bool has_unsuited_prologue(const Signature& node, bool winograd) {
  // A larger layer has many blocks of filters, and each would normalise x again.
  constexpr std::int64_t kMostWeights = 128 * 1024;
  const std::optional<ConvShape> shape = shape_of(node, winograd);
  if (!shape || !shape->has_prologue()) return false;
  if (node.inputs[0].dtype != DType::f32) return true;
  const bool pointwise = shape->sliding.window == Window() && shape->groups == 1;
  if (shape->has_factors) return !pointwise;
  if (shape->is_depthwise()) return false;
  if (shape->function_before) return true;
  return shape->winograd_tile == 0 &&
         !(pointwise && shape->filters * shape->filter_length() <= kMostWeights);
}

void ConvShape::read_through_prologue(const KernelArgs& args, int terms, Range rows, Range columns,
                                      float* to, std::int64_t stride) const {
  static_assert(Conv::kFactors == Conv::kTerms + 1 &&
                ConvWeightGrad::kFactors == ConvWeightGrad::kTerms + 1);
  if (before)
    return normalise_rows(prologue(args.in(terms)), args.in(0), rows, columns, to, stride);
  const std::int64_t channels = sliding.channels;
  for_each_sample(rows, sliding.height * sliding.width, [&](std::int64_t sample, Range own) {
    scale_rows({.x = args.in(0) + own.begin * channels + columns.begin,
                .x_stride = channels,
                .factor = args.in(terms + 1) + sample * channels + columns.begin,
                .y = to + (own.begin - rows.begin) * stride,
                .y_stride = stride},
               own.size(), columns.size());
  });
}

void add_conv_kernels(KernelTable& table, Workers workers, bool winograd) {
  const auto add = [&]<class OpType>(Kernel (*prepare)(const OpType&, const ConvShape&, Workers)) {
    table.add<OpType>([=](const OpType& op, const Signature& node) {
      const ConvShape shape = shape_of(node, winograd).value();
      Kernel kernel = prepare(op, shape, workers);
      kernel.product_share = product_share(shape, std::is_same_v<OpType, ConvWeightGrad>);
      return kernel;
    });
  };
  add(conv);
  add(data_grad);
  add(weight_grad);
}

}  // namespace flatout::cpu
