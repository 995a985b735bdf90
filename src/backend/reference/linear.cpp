#include "ops/linear.h"

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

double dot(const float* a, std::int64_t a_step, const float* b, std::int64_t b_step,
           std::int64_t length) {
  double sum = 0;
  for (std::int64_t i = 0; i < length; ++i) sum += double{a[i * a_step]} * b[i * b_step];
  return sum;
}

void linear(const Linear& op, const Call& call) {
  const std::int64_t features = call.inputs[Linear::kX].sample_elements();
  const std::int64_t outputs = call.outputs[0].channels();
  for (std::int64_t n = 0; n < call.samples(); ++n) {
    for (std::int64_t o = 0; o < outputs; ++o) {
      const double sum = dot(call.args.in(Linear::kX) + n * features, 1,
                             call.args.in(Linear::kWeight) + o * features, 1, features);
      call.args.out(0)[n * outputs + o] =
          apply_clamp(sum + value_or_zero(call.args.in(Linear::kBias), o), op.clamp);
    }
  }
}

void linear_data_grad(const LinearDataGrad& /*op*/, const Call& call) {
  const std::int64_t features = call.outputs[0].sample_elements();
  const std::int64_t outputs = call.inputs[LinearDataGrad::kDy].channels();
  for (std::int64_t n = 0; n < call.samples(); ++n) {
    for (std::int64_t f = 0; f < features; ++f) {
      call.args.out(0)[n * features + f] =
          static_cast<float>(dot(call.args.in(LinearDataGrad::kDy) + n * outputs, 1,
                                 call.args.in(LinearDataGrad::kWeight) + f, features, outputs));
    }
  }
}

void linear_weight_grad(const LinearWeightGrad& op, const Call& call) {
  const std::int64_t rows = op.every_row ? call.inputs[0].shape[0] : call.samples();
  const std::int64_t features = call.outputs[0].sample_elements();
  const std::int64_t outputs = call.outputs[0].shape[0];
  for (std::int64_t o = 0; o < outputs; ++o) {
    for (std::int64_t f = 0; f < features; ++f) {
      call.args.out(0)[o * features + f] =
          static_cast<float>(dot(call.args.in(LinearWeightGrad::kDy) + o, outputs,
                                 call.args.in(LinearWeightGrad::kX) + f, features, rows));
    }
  }
}

}  // namespace

void add_linear_kernels(KernelTable& table) {
  add_plain_kernel(table, linear);
  add_plain_kernel(table, linear_data_grad);
  add_plain_kernel(table, linear_weight_grad);
}

}  // namespace flatout::reference
