#include "options/checks.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/input_flags.h"
#include "models/time_head.h"
#include "options/flag_values.h"

namespace flatout::inline options {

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

Effort effort_named(const std::string& name) {
  if (name == "quick") return Effort::quick;
  if (name == "normal") return Effort::normal;
  if (name == "best") return Effort::best;
  reject("--effort is \"{}\"; use quick, normal or best", name);
}

void check_options(const TrainOptions& options) {
  if (options.data.empty()) reject("no data was given; run `flatout train DATA`");
  check_batch_size(options.batch_size);
  optimizer_named(options.optimizer);
  if (!options.effort.empty()) effort_named(options.effort);
  if (!options.time_head.empty()) time_head_named(options.time_head);
  if (options.folds != 0) check_range("folds", options.folds, 2, 100);
  check_range("epochs", options.epochs, 1, 1e6);
  check_range("lr", options.lr, 0, 1e30);
  check_range("head-lr-factor", options.head_lr_factor, 0, 1e6);
  check_range("layer-decay", options.layer_decay, 0, 1);
  check_range("drop-path", options.drop_path, 0, 0.99);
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

Comm comm_named(const std::string& name) {
  const auto* found = std::ranges::find(kCommNames, name == "auto" ? "allreduce" : name);
  if (found == kCommNames.end()) {
    reject("--comm is \"{}\"; use auto, allreduce, server, sharded, host or factors", name);
  }
  return static_cast<Comm>(found - kCommNames.begin());
}

void check_options(const RankOptions& options) {
  constexpr int kMostRanks = 4096;
  if (options.ranks < 0 || options.ranks > kMostRanks)
    reject("--ranks is {}; give 1 to {}", options.ranks, kMostRanks);
  comm_named(options.comm);
  if (parse_seconds(options.rank_timeout, "rank-timeout") < 1) {
    reject("--rank-timeout is {}; give 1s or more", options.rank_timeout);
  }
}

}  // namespace flatout::inline options
