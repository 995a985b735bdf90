#include "options/defaults.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "options/checks.h"

namespace flatout::inline options {
namespace {

// Its scores hardly depend on the scale of its weights, so it gains from a high rate and strong
// decay.
bool trains_hot(const TrainOptions& options) {
  return options.model == "cnn_bn" && options.pretrained == "no" && options.optimizer == "adamw";
}

double default_weight_decay(Optimize::Method method) {
  if (method == Optimize::Method::adamw) return 0.05;
  return method == Optimize::Method::adam ? 0 : 5e-4;
}

double default_rate(const TrainOptions& options) {
  const bool fine_tuning = options.pretrained != "no";
  const double batch = *options.batch_size;
  if (!options.optimizer.starts_with("adam")) {
    return (fine_tuning ? 0.01 : 0.05) * std::min(batch / 64, 16.0);
  }
  if (trains_hot(options)) return 0.016 * std::sqrt(std::min(batch / 128, 2.0));
  return (fine_tuning ? 1e-3 : 3e-3) * std::sqrt(std::min(batch / 64, 4.0));
}

}  // namespace

void resolve_update_defaults(TrainOptions& options) {
  if (!options.weight_decay && trains_hot(options)) options.weight_decay = 0.2;
  if (!options.weight_decay)
    options.weight_decay = default_weight_decay(optimizer_named(options.optimizer));
  // A new head has far to go, at a rate that would wreck the pretrained layers.
  if (!options.head_lr_factor) {
    options.head_lr_factor = options.pretrained != "no" && !options.lr ? 10 : 1;
  }
}

RateSchedule resolve_schedule(TrainOptions& options, std::int64_t samples) {
  // Running statistics need some dozens of steps to forget their starting values.
  constexpr std::int64_t kFewestSteps = 60;
  const std::int64_t epoch_steps = divide_up(samples, *options.batch_size);
  if (!options.epochs) {
    options.epochs =
        static_cast<int>(std::max<std::int64_t>(10, divide_up(kFewestSteps, epoch_steps)));
  }
  if (!options.lr) options.lr = default_rate(options);
  const RateSchedule::Shape shape = schedule_named(options.schedule);
  if (!options.warmup_epochs) {
    options.warmup_epochs = shape == RateSchedule::Shape::cosine
                                ? *options.epochs / (trains_hot(options) ? 5.0 : 20.0)
                                : 0;
  }
  if (!options.decay_epochs && shape == RateSchedule::Shape::step) {
    options.decay_epochs = std::ceil(*options.epochs / 3.0);
  }
  const auto steps_in = [&](double epochs) -> std::int64_t {
    return std::llround(epochs * static_cast<double>(epoch_steps));
  };
  return {*options.lr,
          steps_in(*options.warmup_epochs),
          *options.epochs * epoch_steps,
          shape,
          std::max<std::int64_t>(1, steps_in(options.decay_epochs.value_or(0))),
          options.decay_rate};
}

}  // namespace flatout::inline options
