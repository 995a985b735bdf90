#include "ops/update.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void all_finite(const AllFinite& /*op*/, const Call& call) {
  bool finite = true;
  for (int position = 0; position < call.inputs.size(); ++position) {
    const float* values = call.args.in(position);
    finite = finite && std::all_of(values, values + call.inputs[position].elements(),
                                   [](float value) { return std::isfinite(value); });
  }
  *call.args.out<std::int32_t>(0) = finite ? 1 : 0;
}

void optimize(const Optimize& op, const Call& call) {
  const KernelArgs& args = call.args;
  if (*args.in<std::int32_t>(Optimize::kFinite) == 0) return;
  const double step = args.in<Totals>(Optimize::kTotals)->applied_steps;
  for (int tensor = 0; tensor < op.tensors(); ++tensor) {
    float* weight = args.state(Optimize::position(tensor, Optimize::kWeight));
    const float* gradient = args.in(Optimize::position(tensor, Optimize::kGradient));
    float* velocity = args.state(Optimize::position(tensor, Optimize::kVelocity));
    float* squares = args.state(Optimize::position(tensor, Optimize::kSquares));
    const double rate = double{args.step->learning_rate} * op.rate_factor[tensor];
    const double decay = op.weight_decay[tensor];
    const std::int64_t count =
        call.inputs[Optimize::position(tensor, Optimize::kWeight)].elements();
    for (std::int64_t i = 0; i < count; ++i) {
      const double g = gradient[i];
      double change = 0;
      if (op.method == Optimize::Method::sgd) {
        change = op.momentum * velocity[i] + g + decay * weight[i];
        velocity[i] = static_cast<float>(change);
      } else {
        const double mean = op.momentum * velocity[i] + (1 - op.momentum) * g;
        const double square = op.squares_momentum * squares[i] + (1 - op.squares_momentum) * g * g;
        const double size = std::sqrt(square / (1 - std::pow(op.squares_momentum, step)));
        change = mean / (1 - std::pow(op.momentum, step)) / (size + op.epsilon) + decay * weight[i];
        velocity[i] = static_cast<float>(mean);
        squares[i] = static_cast<float>(square);
      }
      weight[i] = static_cast<float>(weight[i] - rate * change);
    }
  }
}

}  // namespace

void add_update_kernels(KernelTable& table) {
  add_plain_kernel(table, all_finite);
  add_plain_kernel(table, optimize);
}

}  // namespace flatout::reference
