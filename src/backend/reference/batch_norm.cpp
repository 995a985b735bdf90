#include "ops/batch_norm.h"

#include <cmath>

#include "backend/reference/kernels.h"
#include "ops/norm_pool.h"

namespace flatout::reference {
namespace {

// The batch-norm ops all start with x, mean and variance.
NormInputs norm_inputs(const Call& call, float epsilon) {
  return {call.args.in(BatchNorm::kX), call.args.in(BatchNorm::kMean),
          call.args.in(BatchNorm::kVariance), epsilon};
}

double deviation(const NormInputs& norm, std::int64_t channel) {
  return std::sqrt(double{norm.variance[channel]} + norm.epsilon);
}

double standardised(const NormInputs& norm, std::int64_t index, std::int64_t channel) {
  return (double{norm.x[index]} - norm.mean[channel]) / deviation(norm, channel);
}

void moments(const Moments& /*op*/, const Call& call) {
  compute_moments(Rows(call.inputs[0], call), call.args.in(0), call.args.out(Moments::kMean),
                  call.args.out(Moments::kVariance));
}

void normalise(const Call& call, float epsilon, Clamp clamp, float* y) {
  const KernelArgs& args = call.args;
  const Rows rows(call.inputs[BatchNorm::kX], call);
  const NormInputs norm = norm_inputs(call, epsilon);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    const std::int64_t c = i % rows.channels;
    const double value =
        standardised(norm, i, c) * args.in(BatchNorm::kScale)[c] + args.in(BatchNorm::kShift)[c];
    y[i] = apply_clamp(value + value_or_zero(args.in(BatchNorm::kResidual), i), clamp);
  }
}

void batch_norm(const BatchNorm& op, const Call& call) {
  normalise(call, op.epsilon, op.clamp, call.args.out(0));
}

void norm_max_pool(const NormMaxPool& op, const Call& call) {
  std::vector<float> y(call.inputs[NormMaxPool::kX].elements());
  normalise(call, op.epsilon, Clamp::none, y.data());
  float* picked = call.args.out(NormMaxPool::kPicked);
  for (const std::int64_t source : pool(op.window, op.clamp, call, y.data())) {
    *picked++ = call.args.in(NormMaxPool::kX)[source];
  }
}

void parameter_grad(const BatchNormParameterGrad& op, const Call& call) {
  using Grad = BatchNormParameterGrad;
  const Rows rows(call.inputs[Grad::kX], call);
  const float* dy = call.args.in(Grad::kDy);
  if (float* gated_dy = call.args.out(Grad::kGatedDy)) {
    const std::vector<float> gate =
        normalised(call, call.inputs.has(Grad::kGate) ? Grad::kGate : Grad::kX, Grad::kTerms);
    for (std::int64_t i = 0; i < rows.elements(); ++i) {
      gated_dy[i] = gated(dy[i], op.gated_by, op.gate_function, gate.data(), i);
    }
    dy = gated_dy;
  }
  compute_parameter_grad(rows, norm_inputs(call, op.epsilon), dy, call.args.out(Grad::kDScale),
                         call.args.out(Grad::kDShift));
}

template <class Number>
void compute_data_grad(const Call& call, float epsilon, const Number* dy) {
  using Grad = BatchNormDataGrad;
  const KernelArgs& args = call.args;
  const Rows rows(call.outputs[0], call);
  const NormInputs norm = norm_inputs(call, epsilon);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    const std::int64_t c = i % rows.channels;
    double through_moments = 0;
    if (call.inputs.has(Grad::kX)) {
      through_moments =
          (args.in(Grad::kDShift)[c] + standardised(norm, i, c) * args.in(Grad::kDScale)[c]) /
          static_cast<double>(rows.count);
    }
    args.out(0)[i] = static_cast<float>((dy[i] - through_moments) * args.in(Grad::kScale)[c] /
                                        deviation(norm, c));
  }
}

void data_grad(const BatchNormDataGrad& op, const Call& call) {
  compute_data_grad(call, op.epsilon, call.args.in(BatchNormDataGrad::kDy));
}

void norm_max_pool_grad(const NormMaxPoolGrad& op, const Call& call) {
  compute_data_grad(
      call, op.epsilon,
      unpool(op.window, call, NormMaxPoolGrad::kDy, NormMaxPoolGrad::kWinners).data());
}

}  // namespace

std::vector<float> normalised(const Call& call, int position, int terms, Clamp clamp) {
  const Rows rows(call.inputs[position], call);
  std::vector<float> x(call.args.in(position), call.args.in(position) + rows.elements());
  for (std::int64_t i = 0; call.inputs.has(terms) && i < rows.elements(); ++i) {
    const float* term = call.args.in(terms) + i % rows.channels;
    x[i] = apply_clamp((double{x[i]} - term[0]) * term[rows.channels] + term[2 * rows.channels],
                       clamp);
  }
  return x;
}

void compute_moments(Rows rows, const float* x, float* mean, float* variance) {
  const auto count = static_cast<double>(rows.count);
  for (std::int64_t c = 0; c < rows.channels; ++c) {
    double sum = 0;
    for (std::int64_t i = c; i < rows.elements(); i += rows.channels) sum += x[i];
    double squares = 0;
    for (std::int64_t i = c; i < rows.elements(); i += rows.channels) {
      squares += std::pow(x[i] - sum / count, 2);
    }
    mean[c] = static_cast<float>(sum / count);
    variance[c] = static_cast<float>(squares / count);
  }
}

void compute_parameter_grad(Rows rows, const NormInputs& norm, const float* dy, float* dscale,
                            float* dshift) {
  for (std::int64_t c = 0; c < rows.channels; ++c) {
    double scale_sum = 0;
    double shift_sum = 0;
    for (std::int64_t i = c; i < rows.elements(); i += rows.channels) {
      scale_sum += dy[i] * standardised(norm, i, c);
      shift_sum += dy[i];
    }
    dscale[c] = static_cast<float>(scale_sum);
    dshift[c] = static_cast<float>(shift_sum);
  }
}

void add_batch_norm_kernels(KernelTable& table) {
  add_plain_kernel(table, moments);
  add_plain_kernel(table, batch_norm);
  add_plain_kernel(table, parameter_grad);
  add_plain_kernel(table, data_grad);
  add_plain_kernel(table, norm_max_pool);
  add_plain_kernel(table, norm_max_pool_grad);
}

}  // namespace flatout::reference
