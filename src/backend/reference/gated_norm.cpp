#include "ops/gated_norm.h"

#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

// A batch norm whose input, mean and variance are the call's inputs from `first` on.
struct Norm {
  NormInputs inputs;
  Rows rows;

  Norm(const Call& call, int first, float epsilon)
      : inputs{call.args.in(first), call.args.in(first + 1), call.args.in(first + 2), epsilon},
        rows(call.inputs[first], call) {}

  double gain(const float* scale, std::int64_t index) const {
    const std::int64_t c = index % rows.channels;
    return (scale != nullptr ? scale[c] : 1) /
           std::sqrt(double{inputs.variance[c]} + inputs.epsilon);
  }
  // Without a scale, the standardised value.
  double scaled(const float* scale, std::int64_t index) const {
    return (double{inputs.x[index]} - inputs.mean[index % rows.channels]) * gain(scale, index);
  }
};

double through_gate(double value, const std::uint8_t* gates, std::int64_t index) {
  const bool open =
      gates == nullptr || (gates[index / kGatesInByte] >> index % kGatesInByte & 1) != 0;
  return open ? value : 0;
}

void gated_norm(const GatedNorm& op, const Call& call) {
  const KernelArgs& args = call.args;
  const auto normalised = [&](int first, std::int64_t i) {
    const Norm norm(call, first, op.epsilon);
    return norm.scaled(args.in(first + GatedNorm::kScale), i) +
           args.in(first + GatedNorm::kShift)[i % norm.rows.channels];
  };
  float* y = args.out(GatedNorm::kY);
  auto* gates = args.out<std::uint8_t>(GatedNorm::kGates);
  for (std::int64_t i = 0; i < Rows(call.outputs[GatedNorm::kY], call).elements(); ++i) {
    const double residual = call.inputs.has(GatedNorm::kOtherMean)
                                ? normalised(GatedNorm::kResidual, i)
                                : value_or_zero(args.in(GatedNorm::kResidual), i);
    y[i] = apply_clamp(normalised(GatedNorm::kX, i) + residual, op.clamp);
    if (i % kGatesInByte == 0) gates[i / kGatesInByte] = 0;
    if (gated(1, op.clamp, y, i) > 0) gates[i / kGatesInByte] |= 1U << i % kGatesInByte;
  }
}

void sums(const GatedNormSums& op, const Call& call) {
  using Sums = GatedNormSums;
  const KernelArgs& args = call.args;
  const Norm norm(call, Sums::kX, op.epsilon);
  std::vector<float> dy(norm.rows.elements());
  const float* more = args.in(Sums::kMoreDy);
  if (more != nullptr && !op.halved) std::copy_n(more, dy.size(), dy.begin());
  const std::int64_t channels = norm.rows.channels;
  for (std::int64_t pixel = 0; op.halved && pixel < Rows(call.inputs[Sums::kMoreDy], call).count;
       ++pixel) {
    for_each_tap({1, 2}, call.inputs[Sums::kX].shape, call.inputs[Sums::kMoreDy].shape, pixel,
                 [&](std::int64_t place, int /*tap*/) {
                   std::copy_n(more + pixel * channels, channels, &dy[place * channels]);
                 });
  }
  for (std::int64_t i = 0; i < std::ssize(dy); ++i) {
    dy[i] = static_cast<float>(through_gate(double{args.in(Sums::kDy)[i]} + dy[i],
                                            args.in<std::uint8_t>(Sums::kGates), i));
  }
  if (float* kept = args.out(Sums::kGatedDy)) std::ranges::copy(dy, kept);
  compute_parameter_grad(norm.rows, norm.inputs, dy.data(), args.out(Sums::kDScale),
                         args.out(Sums::kDShift));
  if (!call.inputs.has(Sums::kOtherX)) return;
  compute_parameter_grad(norm.rows, Norm(call, Sums::kOtherX, op.epsilon).inputs, dy.data(),
                         args.out(Sums::kOtherDScale), args.out(Sums::kOtherDShift));
}

void gated_data_grad(const GatedNormDataGrad& op, const Call& call) {
  using Grad = GatedNormDataGrad;
  const KernelArgs& args = call.args;
  const auto compute = [&](int first, const float* dscale, const float* dshift, float* dx) {
    const Norm norm(call, first, op.epsilon);
    for (std::int64_t i = 0; i < norm.rows.elements(); ++i) {
      const std::int64_t c = i % norm.rows.channels;
      const double dy = through_gate(args.in(Grad::kDy)[i], args.in<std::uint8_t>(Grad::kGates), i);
      const double through_moments =
          (dshift[c] + norm.scaled(nullptr, i) * dscale[c]) / static_cast<double>(norm.rows.count);
      dx[i] =
          static_cast<float>((dy - through_moments) * norm.gain(args.in(first + Grad::kScale), i));
    }
  };
  compute(Grad::kX, args.in(Grad::kDScale), args.in(Grad::kDShift), args.out(Grad::kDx));
  if (!call.inputs.has(Grad::kOtherX)) return;
  compute(Grad::kOtherX, args.in(Grad::kOtherDScale), args.in(Grad::kOtherDShift),
          args.out(Grad::kOtherDx));
}

}  // namespace

void add_gated_norm_kernels(KernelTable& table) {
  add_plain_kernel(table, gated_norm);
  add_plain_kernel(table, sums);
  add_plain_kernel(table, gated_data_grad);
}

}  // namespace flatout::reference
