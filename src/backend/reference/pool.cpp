#include "ops/pool.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void max_pool(const MaxPool& op, const Call& call) {
  const Rows rows(call.outputs[0], call);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    float best = 0;
    int winner = -1;
    for_each_tap(op.window, call.inputs[0].shape, call.outputs[0].shape, i / rows.channels,
                 [&](std::int64_t source, int tap) {
                   const float value = call.args.in(0)[source * rows.channels + i % rows.channels];
                   if (winner >= 0 && !(value > best) && !std::isnan(value)) return;
                   best = value;
                   winner = tap;
                 });
    call.args.out(MaxPool::kY)[i] = rectified(best, op.relu);
    call.args.out<std::uint8_t>(MaxPool::kWinners)[i] = static_cast<std::uint8_t>(winner);
  }
}

void max_pool_grad(const MaxPoolGrad& op, const Call& call) {
  const TensorType& pooled = call.inputs[MaxPoolGrad::kDy];
  const Rows rows(pooled, call);
  std::vector<double> sums(Rows(call.outputs[0], call).elements());
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    for_each_tap(
        op.window, op.x_shape, pooled.shape, i / rows.channels, [&](std::int64_t source, int tap) {
          if (tap != call.args.in<std::uint8_t>(MaxPoolGrad::kWinners)[i]) return;
          sums[source * rows.channels + i % rows.channels] += call.args.in(MaxPoolGrad::kDy)[i];
        });
  }
  std::copy(sums.begin(), sums.end(), call.args.out(0));
}

// Where element `index` of a feature map lands when it is pooled.
std::int64_t pooled_index(const TensorType& map, std::int64_t index) {
  return index / map.sample_elements() * map.channels() + index % map.channels();
}

void global_average_pool(const GlobalAveragePool& /*op*/, const Call& call) {
  const TensorType& x = call.inputs[0];
  std::vector<double> means(Rows(call.outputs[0], call).elements());
  for (std::int64_t i = 0; i < Rows(x, call).elements(); ++i) {
    means[pooled_index(x, i)] += call.args.in(0)[i] / static_cast<double>(x.sample_pixels());
  }
  std::copy(means.begin(), means.end(), call.args.out(0));
}

void global_average_pool_grad(const GlobalAveragePoolGrad& /*op*/, const Call& call) {
  const TensorType& dx = call.outputs[0];
  for (std::int64_t i = 0; i < Rows(dx, call).elements(); ++i) {
    call.args.out(0)[i] =
        call.args.in(0)[pooled_index(dx, i)] / static_cast<float>(dx.sample_pixels());
  }
}

}  // namespace

void add_pool_kernels(KernelTable& table) {
  add_plain_kernel(table, max_pool);
  add_plain_kernel(table, max_pool_grad);
  add_plain_kernel(table, global_average_pool);
  add_plain_kernel(table, global_average_pool_grad);
}

}  // namespace flatout::reference
