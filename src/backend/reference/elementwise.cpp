#include "ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/host/widening.h"
#include "backend/reference/kernels.h"
#include "ops/cast_many.h"
#include "ops/dropout.h"
#include "ops/dropout_mask.h"
#include "ops/unary.h"

namespace flatout::reference {
namespace {

template <class Element>
void fill_output(const Call& call, const Element& element) {
  const Rows rows(call.outputs[0], call);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    call.args.out(0)[i] = static_cast<float>(element(i));
  }
}

void normalize(const Normalize& op, const Call& call) {
  fill_output(call, [&](std::int64_t i) {
    const std::size_t c = i % op.mean.size();
    return (call.args.in<std::uint8_t>(0)[i] / 255.0 - op.mean[c]) / op.deviation[c];
  });
}

void cast_many(const CastMany& op, const Call& call) {
  for (int position = 0; position < call.inputs.size(); ++position) {
    convert_plainly(call.args.inputs[position], call.inputs[position].dtype,
                    call.args.outputs[position], op.dtype, call.inputs[position].elements());
  }
}

void relu(const Relu& op, const Call& call) {
  fill_output(call, [&](std::int64_t i) { return apply_clamp(call.args.in(0)[i], op.clamp); });
}

void relu_grad(const ReluGrad& op, const Call& call) {
  fill_output(call, [&](std::int64_t i) {
    return gated(call.args.in(ReluGrad::kDy)[i], op.gated_by, call.args.in(ReluGrad::kGate), i);
  });
}

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normal_density(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }
double hard_sigmoid(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double hard_sigmoid_slope(double x) { return std::abs(x) < 3 ? 1.0 / 6 : 0; }

void unary(const Unary& op, const Call& call) {
  const std::vector<float> x = normalised(call, Unary::kX, Unary::kTerms);
  fill_output(call, [&](std::int64_t i) { return value_of(op.function, x[i]); });
}

void unary_grad(const UnaryGrad& op, const Call& call) {
  fill_output(call, [&](std::int64_t i) {
    return call.args.in(UnaryGrad::kDy)[i] *
           derivative_of(op.function, call.args.in(UnaryGrad::kX)[i]);
  });
}

void add(const Add& /*op*/, const Call& call) {
  fill_output(call, [&](std::int64_t i) { return call.args.in(0)[i] + call.args.in(1)[i]; });
}

void dropout(const Dropout& op, const Call& call) {
  const DropoutMask mask(op.rate, op.stream, call.args.step->random_key);
  const std::int64_t length = call.inputs[0].sample_elements();
  const std::int64_t first = call.args.step->first_row * length;
  fill_output(call, [&](std::int64_t i) {
    return call.args.in(0)[i] * mask.factor((first + i) / (op.whole_samples ? length : 1));
  });
}

void channel_sum(const ChannelSum& /*op*/, const Call& call) {
  const Rows rows(call.inputs[0], call);
  for (std::int64_t c = 0; c < rows.channels; ++c) {
    double sum = 0;
    for (std::int64_t i = c; i < rows.elements(); i += rows.channels) sum += call.args.in(0)[i];
    call.args.out(0)[c] = static_cast<float>(sum);
  }
}

}  // namespace

double value_of(UnaryFunction function, double x) { FLATOUT_RETURN_UNARY_VALUE(function); }

double derivative_of(UnaryFunction function, double x) {
  FLATOUT_RETURN_UNARY_DERIVATIVE(function);
}

void add_elementwise_kernels(KernelTable& table) {
  add_plain_kernel(table, normalize);
  add_plain_kernel(table, cast_many);
  add_plain_kernel(table, relu);
  add_plain_kernel(table, relu_grad);
  add_plain_kernel(table, unary);
  add_plain_kernel(table, unary_grad);
  add_plain_kernel(table, add);
  add_plain_kernel(table, dropout);
  add_plain_kernel(table, channel_sum);
}

}  // namespace flatout::reference
