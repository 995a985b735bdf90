// The ops that spread a small tensor over a feature map, and the sums that are their gradients.

#include "backend/reference/kernels.h"
#include "ops/mix_rows.h"
#include "ops/mix_steps.h"
#include "ops/scale.h"
#include "ops/shift.h"

namespace flatout::reference {
namespace {

void scale(const Scale& /*op*/, const Call& call) {
  const KernelArgs& args = call.args;
  const TensorType& x = call.inputs[Scale::kX];
  for (std::int64_t i = 0; i < Rows(x, call).elements(); ++i) {
    const std::int64_t own = per_sample_index(x, i);
    const double factor =
        args.in(Scale::kFactor)[Scale::is_per_sample(call.inputs) ? own : i % x.channels()];
    args.out(0)[i] = static_cast<float>(
        args.in(Scale::kX)[i] * factor + value_or_zero(args.in(Scale::kResidual), i) +
        value_or_zero(args.in(Scale::kSpread), own) / static_cast<double>(x.sample_pixels()));
  }
}

void product_sums(const ProductSums& /*op*/, const Call& call) {
  std::vector<double> sums(Rows(call.outputs[0], call).elements());
  for (std::int64_t i = 0; i < Rows(call.inputs[0], call).elements(); ++i)
    sums[per_sample_index(call.inputs[0], i)] += double{call.args.in(0)[i]} * call.args.in(1)[i];
  std::copy(sums.begin(), sums.end(), call.args.out(0));
}

void shift(const Shift& op, const Call& call) {
  const TensorType& x = call.inputs[Shift::kX];
  const TensorType& y = call.outputs[0];
  for (std::int64_t i = 0; i < Rows(y, call).elements(); ++i) {
    const std::int64_t within = i % y.sample_elements();
    const std::int64_t source = op.displacement.source_of(within / y.channels(), x.sample_pixels());
    const float* sample = call.args.in(Shift::kX) + i / y.sample_elements() * x.sample_elements();
    call.args.out(0)[i] =
        static_cast<float>((source < 0 ? 0 : sample[source * x.channels() + i % x.channels()]) +
                           value_or_zero(call.args.in(Shift::kTable), within));
  }
}

void sample_sum(const SampleSum& /*op*/, const Call& call) {
  std::vector<double> sums(call.outputs[0].elements());
  for (std::int64_t i = 0; i < Rows(call.inputs[0], call).elements(); ++i)
    sums[i % sums.size()] += call.args.in(0)[i];
  std::copy(sums.begin(), sums.end(), call.args.out(0));
}

void mix_rows(const MixRows& op, const Call& call) {
  const std::int64_t channels = call.outputs[0].channels();
  op.mixture->apply(call.args.in(MixRows::kTable), channels, call.args.out(0));
  for (std::int64_t c = 0; call.inputs.has(MixRows::kFirst) && c < channels; ++c)
    call.args.out(0)[c] += call.args.in(MixRows::kFirst)[c];
}

void mix_steps(const MixSteps& op, const Call& call) {
  const TensorType& y = call.outputs[0];
  for (std::int64_t i = 0; i < Rows(y, call).elements(); ++i) {
    const float* x =
        call.args.in(0) + i / y.sample_elements() * op.steps * y.channels() + i % y.channels();
    const float* weights = &op.matrix[i / y.channels() % op.rows() * op.steps];
    double sum = 0;
    for (std::int64_t step = 0; step < op.steps; ++step)
      sum += double{weights[step]} * x[step * y.channels()];
    call.args.out(0)[i] = static_cast<float>(sum);
  }
}

}  // namespace

void add_broadcast_kernels(KernelTable& table) {
  add_plain_kernel(table, mix_steps);
  add_plain_kernel(table, scale);
  add_plain_kernel(table, product_sums);
  add_plain_kernel(table, shift);
  add_plain_kernel(table, sample_sum);
  add_plain_kernel(table, mix_rows);
}

}  // namespace flatout::reference
