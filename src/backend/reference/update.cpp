#include "ops/update.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

void accumulate(const Accumulate& /*op*/, const Call& call) {
  const StepValues& step = *call.args.step;
  for (int pair = 0; pair < call.inputs.size(); pair += Accumulate::kPairInputs) {
    float* sum = call.args.state(pair + Accumulate::kSum);
    const float* value = call.args.in(pair + Accumulate::kValue);
    for (std::int64_t i = 0; i < call.inputs[pair].elements(); ++i) {
      sum[i] = static_cast<float>((step.part > 0 ? sum[i] : 0) + double{step.share} * value[i]);
    }
  }
}

void global_norm(const GlobalNorm& /*op*/, const Call& call) {
  double squares = 0;
  for (int position = 0; position < call.inputs.size(); ++position) {
    for (std::int64_t i = 0; i < call.inputs[position].elements(); ++i) {
      squares += std::pow(call.args.in(position)[i], 2);
    }
  }
  *call.args.out(0) = static_cast<float>(std::sqrt(squares));
}

void average(const Average& op, const Call& call) {
  if (*call.args.in<std::int32_t>(Average::kFinite) == 0) return;
  const double gain = op.gain(*call.args.in<Totals>(Average::kTotals));
  for (int pair = Average::kFirstPair; pair < call.inputs.size(); pair += Average::kPairInputs) {
    float* kept = call.args.state(pair + Average::kAverage);
    const float* value = call.args.in(pair + Average::kValue);
    for (std::int64_t i = 0; i < call.inputs[pair].elements(); ++i) {
      kept[i] = static_cast<float>((1 - gain) * kept[i] + gain * value[i]);
    }
  }
}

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
  const double clip = gradient_factor(op.largest_norm, args.in(Optimize::kNorm),
                                      args.in<LossScale>(Optimize::kLossScale));
  const bool decoupled = op.method == Optimize::Method::adamw;
  for (int tensor = 0; tensor < op.tensors(); ++tensor) {
    float* weight =
        args.state(Optimize::position(tensor, Optimize::kWeight)) + op.first_element[tensor];
    const float* gradient = args.in(Optimize::position(tensor, Optimize::kGradient));
    float* velocity = args.state(Optimize::position(tensor, Optimize::kVelocity));
    float* squares = args.state(Optimize::position(tensor, Optimize::kSquares));
    const double rate = double{args.step->learning_rate} * op.rate_factor[tensor];
    const double decay = op.weight_decay[tensor];
    const std::int64_t count =
        call.inputs[Optimize::position(tensor, Optimize::kGradient)].elements();
    for (std::int64_t i = 0; i < count; ++i) {
      const double shrink = decay * weight[i];
      const double g = clip * gradient[i] + (decoupled ? 0 : shrink);
      double change = 0;
      if (!op.has_squares()) {
        change = op.momentum * velocity[i] + g;
        velocity[i] = static_cast<float>(change);
        if (op.method == Optimize::Method::nesterov) change = op.momentum * change + g;
      } else {
        const double mean = op.momentum * velocity[i] + (1 - op.momentum) * g;
        const double square = op.squares_momentum * squares[i] + (1 - op.squares_momentum) * g * g;
        const double size = std::sqrt(square / (1 - std::pow(op.squares_momentum, step)));
        change = mean / (1 - std::pow(op.momentum, step)) / (size + op.epsilon) +
                 (decoupled ? shrink : 0);
        velocity[i] = static_cast<float>(mean);
        squares[i] = static_cast<float>(square);
      }
      weight[i] = static_cast<float>(weight[i] - rate * change);
    }
  }
}

}  // namespace

void add_update_kernels(KernelTable& table) {
  add_plain_kernel(table, accumulate);
  add_plain_kernel(table, global_norm);
  add_plain_kernel(table, average);
  add_plain_kernel(table, all_finite);
  add_plain_kernel(table, optimize);
}

}  // namespace flatout::reference
