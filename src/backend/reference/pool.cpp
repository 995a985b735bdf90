#include "ops/pool.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"
#include "ops/bins.h"

namespace flatout::reference {
namespace {

void max_pool(const MaxPool& op, const Call& call) {
  pool(op.window, op.clamp, call, call.args.in(0));
}

void max_pool_grad(const MaxPoolGrad& op, const Call& call) {
  const std::vector<double> dx = unpool(op.window, call, MaxPoolGrad::kDy, MaxPoolGrad::kWinners);
  std::copy(dx.begin(), dx.end(), call.args.out(0));
}

// Calls visit(x index, y index, weight) for each term of an average pool.
template <class Visit>
void for_each_term(const std::optional<Window>& window, const TensorType& x, const TensorType& y,
                   const Call& call, const Visit& visit) {
  const Rows rows(y, call);
  for (std::int64_t pixel = 0; pixel < rows.count; ++pixel) {
    const auto down = Bins{window, x.shape[1], y.shape[1]}[pixel / y.shape[2] % y.shape[1]];
    const auto across = Bins{window, x.shape[2], y.shape[2]}[pixel % y.shape[2]];
    const double weight = 1 / static_cast<double>(down.divisor * across.divisor);
    for (std::int64_t row = down.inside.begin; row < down.inside.end; ++row) {
      for (std::int64_t column = across.inside.begin; column < across.inside.end; ++column) {
        const std::int64_t source =
            (pixel / y.sample_pixels() * x.shape[1] + row) * x.shape[2] + column;
        for (std::int64_t c = 0; c < rows.channels; ++c) {
          visit(source * rows.channels + c, pixel * rows.channels + c, weight);
        }
      }
    }
  }
}

void average(const std::optional<Window>& window, const Call& call) {
  std::vector<double> y(Rows(call.outputs[0], call).elements());
  for_each_term(window, call.inputs[0], call.outputs[0], call,
                [&](auto xi, auto yi, double weight) { y[yi] += call.args.in(0)[xi] * weight; });
  std::copy(y.begin(), y.end(), call.args.out(0));
}

void average_pool(const AveragePool& op, const Call& call) { average(op.window, call); }

void adaptive_average_pool(const AdaptiveAveragePool& /*op*/, const Call& call) {
  average(std::nullopt, call);
}

void average_pool_grad(const AveragePoolGrad& op, const Call& call) {
  std::vector<double> dx(Rows(call.outputs[0], call).elements());
  for_each_term(op.window, call.outputs[0], call.inputs[0], call,
                [&](auto xi, auto yi, double weight) { dx[xi] += call.args.in(0)[yi] * weight; });
  std::copy(dx.begin(), dx.end(), call.args.out(0));
}

void global_average_pool(const GlobalAveragePool& /*op*/, const Call& call) {
  const TensorType& x = call.inputs[0];
  std::vector<double> means(Rows(call.outputs[0], call).elements());
  for (std::int64_t i = 0; i < Rows(x, call).elements(); ++i) {
    means[per_sample_index(x, i)] += call.args.in(0)[i] / static_cast<double>(x.sample_pixels());
  }
  std::copy(means.begin(), means.end(), call.args.out(0));
}

void global_average_pool_grad(const GlobalAveragePoolGrad& /*op*/, const Call& call) {
  const TensorType& dx = call.outputs[0];
  for (std::int64_t i = 0; i < Rows(dx, call).elements(); ++i) {
    call.args.out(0)[i] =
        call.args.in(0)[per_sample_index(dx, i)] / static_cast<float>(dx.sample_pixels());
  }
}

}  // namespace

std::vector<std::int64_t> pool(const Window& window, Clamp clamp, const Call& call,
                               const float* x) {
  const Rows rows(call.outputs[0], call);
  std::vector<std::int64_t> sources(rows.elements(), -1);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    std::int64_t& best = sources[i];
    for_each_tap(window, call.inputs[0].shape, call.outputs[0].shape, i / rows.channels,
                 [&](std::int64_t pixel, int tap) {
                   const std::int64_t source = pixel * rows.channels + i % rows.channels;
                   if (best >= 0 && !(x[source] > x[best]) && !std::isnan(x[source])) return;
                   best = source;
                   call.args.out<std::uint8_t>(MaxPool::kWinners)[i] =
                       static_cast<std::uint8_t>(tap);
                 });
    call.args.out(MaxPool::kY)[i] = apply_clamp(x[best], clamp);
  }
  return sources;
}

std::vector<double> unpool(const Window& window, const Call& call, int dy, int winners) {
  const Rows rows(call.inputs[dy], call);
  std::vector<double> sums(Rows(call.outputs[0], call).elements());
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    for_each_tap(window, call.outputs[0].shape, call.inputs[dy].shape, i / rows.channels,
                 [&](std::int64_t pixel, int tap) {
                   if (tap != call.args.in<std::uint8_t>(winners)[i]) return;
                   sums[pixel * rows.channels + i % rows.channels] += call.args.in(dy)[i];
                 });
  }
  return sums;
}

void add_pool_kernels(KernelTable& table) {
  add_plain_kernel(table, max_pool);
  add_plain_kernel(table, max_pool_grad);
  add_plain_kernel(table, average_pool);
  add_plain_kernel(table, adaptive_average_pool);
  add_plain_kernel(table, average_pool_grad);
  add_plain_kernel(table, global_average_pool);
  add_plain_kernel(table, global_average_pool_grad);
}

}  // namespace flatout::reference
