#include "ops/conv.h"

#include <algorithm>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

// Calls visit(x index, weight index, y index) for each product in the convolution.
template <class Visit>
void for_each_product(const Window& window, int groups, const TensorType& x, const TensorType& y,
                      const Call& call, const Visit& visit) {
  const Rows rows(y, call);
  const std::int64_t channels = x.channels() / groups;
  for (std::int64_t pixel = 0; pixel < rows.count; ++pixel) {
    for_each_tap(window, x.shape, y.shape, pixel, [&](std::int64_t source, int tap) {
      for (std::int64_t k = 0; k < rows.channels; ++k) {
        const std::int64_t filter = (k * window.size * window.size + tap) * channels;
        const std::int64_t first = source * x.channels() + k / (rows.channels / groups) * channels;
        for (std::int64_t c = 0; c < channels; ++c) {
          visit(first + c, filter + c, pixel * rows.channels + k);
        }
      }
    });
  }
}

template <class OpType>
std::vector<float> after_prologue(const OpType& op, const Call& call) {
  std::vector<float> x = normalised(call, OpType::kX, OpType::kTerms, op.before);
  const TensorType& type = call.inputs[OpType::kX];
  const float* factors = call.args.in(OpType::kFactors);
  for (std::int64_t i = 0; i < std::ssize(x); ++i) {
    if (op.function_before) x[i] = static_cast<float>(value_of(*op.function_before, x[i]));
    if (factors != nullptr) x[i] *= factors[per_sample_index(type, i)];
  }
  return x;
}

void conv(const Conv& op, const Call& call) {
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[Conv::kY], call);
  const std::vector<float> x = after_prologue(op, call);
  const float* weight = args.in(Conv::kWeight);
  std::vector<double> sums(rows.elements());
  for_each_product(op.window, op.groups, call.inputs[Conv::kX], call.outputs[Conv::kY], call,
                   [&](auto xi, auto wi, auto yi) { sums[yi] += double{x[xi]} * weight[wi]; });
  float* y = args.out(Conv::kY);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    y[i] = apply_clamp(sums[i] + value_or_zero(args.in(Conv::kBias), i % rows.channels) +
                           value_or_zero(args.in(Conv::kResidual), i),
                       op.clamp);
    if (op.function) y[i] = static_cast<float>(value_of(*op.function, y[i]));
  }
  if (op.moments) compute_moments(rows, y, args.out(Conv::kMean), args.out(Conv::kVariance));
}

void conv_data_grad(const ConvDataGrad& op, const Call& call) {
  using Grad = ConvDataGrad;
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[Grad::kDx], call);
  const float* dy = args.in(Grad::kDy);
  const float* weight = args.in(Grad::kWeight);
  std::vector<double> sums(rows.elements());
  for_each_product(op.window, op.groups, call.outputs[Grad::kDx], call.inputs[Grad::kDy], call,
                   [&](auto xi, auto wi, auto yi) { sums[xi] += double{dy[yi]} * weight[wi]; });
  float* dx = args.out(Grad::kDx);
  std::vector<float> made;
  if (call.inputs.has(Grad::kTerms)) made = normalised(call, Grad::kNormX, Grad::kTerms);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    dx[i] = gated(sums[i] + value_or_zero(args.in(Grad::kResidual), i), op.gated_by,
                  op.gate_function, made.empty() ? args.in(Grad::kGate) : made.data(), i);
  }
  if (!call.inputs.has(Grad::kNormX)) return;
  compute_parameter_grad(
      rows, {args.in(Grad::kNormX), args.in(Grad::kMean), args.in(Grad::kVariance), op.epsilon}, dx,
      args.out(Grad::kDScale), args.out(Grad::kDShift));
}

void conv_weight_grad(const ConvWeightGrad& op, const Call& call) {
  const std::vector<float> x = after_prologue(op, call);
  const float* dy = call.args.in(ConvWeightGrad::kDy);
  std::vector<double> sums(call.outputs[0].elements());
  for_each_product(op.window, op.groups, call.inputs[ConvWeightGrad::kX],
                   call.inputs[ConvWeightGrad::kDy], call,
                   [&](auto xi, auto wi, auto yi) { sums[wi] += double{x[xi]} * dy[yi]; });
  std::copy(sums.begin(), sums.end(), call.args.out(0));
}

}  // namespace

void add_conv_kernels(KernelTable& table) {
  add_plain_kernel(table, conv);
  add_plain_kernel(table, conv_data_grad);
  add_plain_kernel(table, conv_weight_grad);
}

}  // namespace flatout::reference
