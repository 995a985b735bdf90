#include "train/settings.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "train/class_weights.h"
#include "train/flag_values.h"
#include "train/layer_choice.h"
#include "train/starting_model.h"
#include "train/team.h"

namespace flatout {
namespace {

void check_range(const char* flag, const std::optional<double>& value, double least, double most) {
  if (value && !(*value >= least && *value <= most)) {
    reject("--{} is {}; give a number from {} to {}", flag, *value, least, most);
  }
}

RateSchedule::Shape schedule_named(const std::string& name) {
  if (name == "cosine") return RateSchedule::Shape::cosine;
  if (name == "step") return RateSchedule::Shape::step;
  if (name == "constant") return RateSchedule::Shape::constant;
  reject("--schedule is \"{}\"; use cosine, step or constant", name);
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
  return (fine_tuning ? 1e-3 : 3e-3) * std::sqrt(std::min(batch / 64, 4.0));
}

}  // namespace

void check_options(const TrainOptions& options) {
  if (options.data.empty()) reject("no data was given; run `flatout train DATA`");
  check_batch_size(options.batch_size);
  optimizer_named(options.optimizer);
  check_range("epochs", options.epochs, 1, 1e6);
  check_range("lr", options.lr, 0, 1e30);
  check_range("head-lr-factor", options.head_lr_factor, 0, 1e6);
  check_range("momentum", options.momentum, 0, 0.9999);
  check_range("weight-decay", options.weight_decay, 0, 100);
  check_range("warmup-epochs", options.warmup_epochs, 0, 1e6);
  check_range("label-smoothing", options.label_smoothing, 0, 1);
  check_range("micro-batch", options.micro_batch, 1, 1 << 20);
  check_range("beta2", options.beta2, 0, 0.999999);
  check_range("opt-eps", options.opt_eps, 1e-30, 1e3);
  schedule_named(options.schedule);
  check_range("decay-epochs", options.decay_epochs, 1e-6, 1e6);
  if (options.decay_epochs && options.schedule != "step") {
    reject("--decay-epochs has no effect on the {} schedule; add --schedule step",
           options.schedule);
  }
  check_range("decay-rate", options.decay_rate, 0, 1);
  check_range("clip-grad", options.clip_grad, 0, 1e30);
  check_range("ema", options.ema, 0, 0.999999);
  check_range("val-every", options.val_every, 0, 1e9);
  check_range("patience", options.patience, 0, 1e9);
  parse_seconds(options.time_limit, "time-limit");
  parse_seconds(options.checkpoint_every, "checkpoint-every");
  check_options(options.distribution);
  Preprocessing trial;
  override_input(trial, options.img_size, options.fit);
}

void check_batch_size(const std::optional<int>& batch_size) {
  check_range("batch-size", batch_size, 1, 1 << 20);
}

Optimize::Method optimizer_named(const std::string& name) {
  const auto found = std::ranges::find(Optimize::kMethodNames, name);
  if (found == Optimize::kMethodNames.end()) {
    reject("--optimizer is \"{}\"; use adamw, adam, sgd or nesterov", name);
  }
  return static_cast<Optimize::Method>(found - Optimize::kMethodNames.begin());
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
    options.warmup_epochs = shape == RateSchedule::Shape::cosine ? *options.epochs / 20.0 : 0;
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

StepRecipe resolve_recipe(TrainOptions& options, const ModelSpec& spec, const TrainingData& data) {
  if (data.validation.size() == 0 && (options.patience > 0 || options.val_every > 0)) {
    reject("--{} needs validation data; give --val DATA or a --val-split above 0",
           options.patience > 0 ? "patience" : "val-every");
  }
  StepRecipe recipe;
  recipe.optimizer.method = optimizer_named(options.optimizer);
  recipe.optimizer.momentum = options.momentum;
  recipe.optimizer.squares_momentum = options.beta2;
  recipe.optimizer.epsilon = options.opt_eps;
  recipe.optimizer.largest_norm = static_cast<float>(options.clip_grad);
  if (!options.weight_decay) options.weight_decay = default_weight_decay(recipe.optimizer.method);
  recipe.weight_decay = *options.weight_decay;
  recipe.loss = {static_cast<float>(options.label_smoothing),
                 class_weights(options.class_weights, data)};
  recipe.average_decay = options.ema;

  // A new head has far to go, at a rate that would wreck the pretrained layers.
  if (!options.head_lr_factor) {
    options.head_lr_factor = options.pretrained != "no" && !options.lr ? 10 : 1;
  }
  const Network layers = spec.layers();
  recipe.rate_factors = rate_factors(layers, options.lr_factor);
  for (const Layer& layer : layers) {
    if (layer.in_head()) recipe.rate_factors.emplace(layer.name, *options.head_lr_factor);
  }
  recipe.frozen = frozen_layers(layers, options.freeze);
  if (std::ranges::all_of(spec.parameters(), [&](const Parameter& parameter) {
        return recipe.frozen.contains(parameter.layer);
      })) {
    reject("--freeze {} leaves nothing to train; try --freeze backbone", options.freeze);
  }
  return recipe;
}

}  // namespace flatout
