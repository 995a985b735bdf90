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

void running_average(const Average& op, const Call& call) {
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

// The optimizer's rule for one tensor, in one step.
struct TensorUpdate {
  const Optimize& op;
  int tensor;
  double step;
  double learning_rate;
  float* weight;
  float* velocity;
  float* squares;

  void apply(std::int64_t i, double gradient) const {
    const bool decoupled = op.method == Optimize::Method::adamw;
    const double shrink = double{op.weight_decay[tensor]} * weight[i];
    const double g = gradient + (decoupled ? 0 : shrink);
    double change = 0;
    if (!op.has_squares()) {
      change = op.momentum * velocity[i] + g;
      velocity[i] = static_cast<float>(change);
      if (op.method == Optimize::Method::nesterov) change = op.momentum * change + g;
    } else {
      const double mean = op.momentum * velocity[i] + (1 - op.momentum) * g;
      const double square = op.squares_momentum * squares[i] + (1 - op.squares_momentum) * g * g;
      const double size = std::sqrt(square / (1 - std::pow(op.squares_momentum, step)));
      change =
          mean / (1 - std::pow(op.momentum, step)) / (size + op.epsilon) + (decoupled ? shrink : 0);
      velocity[i] = static_cast<float>(mean);
      squares[i] = static_cast<float>(square);
    }
    weight[i] = static_cast<float>(weight[i] - learning_rate * op.rate_factor[tensor] * change);
  }
};

void optimize(const Optimize& op, const Call& call) {
  const KernelArgs& args = call.args;
  if (*args.in<std::int32_t>(Optimize::kFinite) == 0) return;
  const double clip = gradient_factor(op.largest_norm, args.in(Optimize::kNorm),
                                      args.in<LossScale>(Optimize::kLossScale));
  for (int tensor = 0; tensor < op.tensors(); ++tensor) {
    const auto input = [&](Optimize::TensorInput which) {
      return args.state(Optimize::position(tensor, which));
    };
    const TensorUpdate update{op,
                              tensor,
                              args.in<Totals>(Optimize::kTotals)->applied_steps,
                              args.step->learning_rate,
                              input(Optimize::kWeight) + op.first_element[tensor],
                              input(Optimize::kVelocity),
                              input(Optimize::kSquares)};
    const std::int64_t count =
        call.inputs[Optimize::position(tensor, Optimize::kGradient)].elements();
    for (std::int64_t i = 0; i < count; ++i) update.apply(i, clip * input(Optimize::kGradient)[i]);
  }
}

void optimize_linear(const OptimizeLinear& op, const Call& call) {
  using enum OptimizeLinear::Input;
  const KernelArgs& args = call.args;
  if (*args.in<std::int32_t>(kFinite) == 0) return;
  const TensorUpdate update{op.rule,
                            0,
                            args.in<Totals>(kTotals)->applied_steps,
                            args.step->learning_rate,
                            args.state(kWeight),
                            args.state(kVelocity),
                            args.state(kSquares)};
  const std::int64_t features = call.inputs[kX].sample_elements();
  const std::int64_t outputs = call.inputs[kDy].channels();
  for (std::int64_t i = 0; i < outputs * features; ++i) {
    double gradient = 0;
    for (std::int64_t row = 0; row < args.step->samples; ++row)
      gradient += double{args.in(kDy)[row * outputs + i / features]} *
                  args.in(kX)[row * features + i % features];
    update.apply(i, gradient);
  }
}

void factor_squares(const FactorSquares& /*op*/, const Call& call) {
  double squares = 0;
  for (int position = 0; position < call.inputs.size(); ++position) {
    for (std::int64_t i = 0; i < call.args.step->samples * call.inputs[position].sample_elements();
         ++i)
      squares += std::pow(call.args.in(position)[i], 2);
  }
  *call.args.out(0) = static_cast<float>(squares);
}

}  // namespace

void add_update_kernels(KernelTable& table) {
  add_plain_kernel(table, accumulate);
  add_plain_kernel(table, global_norm);
  add_plain_kernel(table, running_average);
  add_plain_kernel(table, all_finite);
  add_plain_kernel(table, optimize);
  add_plain_kernel(table, optimize_linear);
  add_plain_kernel(table, factor_squares);
}

}  // namespace flatout::reference
