#include "ops/layer_norm.h"

#include <cmath>
#include <numeric>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

struct Standardised {
  std::vector<double> values;
  double deviation;

  Standardised(const float* x, std::int64_t channels, float epsilon) : values(x, x + channels) {
    const auto count = static_cast<double>(channels);
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    for (double& value : values) value -= mean;
    deviation = std::sqrt(
        std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count + epsilon);
    for (double& value : values) value /= deviation;
  }
};

void layer_norm(const LayerNorm& op, const Call& call) {
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[0], call);
  for (std::int64_t start = 0; start < rows.elements(); start += rows.channels) {
    const Standardised x(args.in(LayerNorm::kX) + start, rows.channels, op.epsilon);
    for (std::int64_t c = 0; c < rows.channels; ++c) {
      args.out(0)[start + c] = static_cast<float>(x.values[c] * args.in(LayerNorm::kScale)[c] +
                                                  args.in(LayerNorm::kShift)[c]);
    }
  }
}

void layer_norm_grad(const LayerNormGrad& op, const Call& call) {
  using Grad = LayerNormGrad;
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[Grad::kDx], call);
  const float* scale = args.in(Grad::kScale);
  std::vector<double> dscale(rows.channels);
  std::vector<double> dshift(rows.channels);
  for (std::int64_t start = 0; start < rows.elements(); start += rows.channels) {
    const Standardised x(args.in(Grad::kX) + start, rows.channels, op.epsilon);
    const float* dy = args.in(Grad::kDy) + start;
    double through_mean = 0;
    double through_variance = 0;
    for (std::int64_t c = 0; c < rows.channels; ++c) {
      dscale[c] += dy[c] * x.values[c];
      dshift[c] += dy[c];
      through_mean += double{dy[c]} * scale[c];
      through_variance += double{dy[c]} * scale[c] * x.values[c];
    }
    for (std::int64_t c = 0; c < rows.channels; ++c) {
      const double through_moments =
          (through_mean + x.values[c] * through_variance) / static_cast<double>(rows.channels);
      args.out(Grad::kDx)[start + c] =
          static_cast<float>((double{dy[c]} * scale[c] - through_moments) / x.deviation +
                             value_or_zero(args.in(Grad::kResidual), start + c));
    }
  }
  std::copy(dscale.begin(), dscale.end(), args.out(Grad::kDScale));
  std::copy(dshift.begin(), dshift.end(), args.out(Grad::kDShift));
}

}  // namespace

void add_layer_norm_kernels(KernelTable& table) {
  add_plain_kernel(table, layer_norm);
  add_plain_kernel(table, layer_norm_grad);
}

}  // namespace flatout::reference
