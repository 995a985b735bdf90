#include "train/trainer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "train/scoring.h"
#include "train/settings.h"

namespace flatout {
namespace {

constexpr std::int64_t kMostSkippedInARow = 10;
// An automatic batch leaves the rest to the loader and to other programs.
constexpr double kAutomaticMemoryShare = 0.7;

TrainOptions checked(TrainOptions options) {
  check_options(options);
  check_run_destination(options);
  return options;
}

std::string summary(const EpochMetrics& metrics, int epochs) {
  const std::string validation =
      metrics.val_top1 ? fmt::format("  val top-1 {:.2f}%", 100 * *metrics.val_top1) : "";
  return fmt::format("epoch {}/{}  loss {:.4f}{}  {:.1f} img/s  data wait {:.0f}%", metrics.epoch,
                     epochs, metrics.train_loss, validation, metrics.images_per_second,
                     100 * metrics.data_wait);
}

}  // namespace

Trainer::Trainer(TrainOptions options, Observer& observer)
    : options_(checked(std::move(options))),
      observer_(observer),
      device_(options_.compute, observer),
      data_(open_training_data({options_.data, options_.val, options_.val_split, options_.classes,
                                static_cast<std::uint64_t>(options_.seed)},
                               device_.context())) {
  options_.compute = device_.options();
  const ImageSurvey survey = survey_images(data_.train, device_.context());
  model_ = starting_model(options_, data_.classes, survey, observer_);
  compile();
  resolve_schedule(options_, data_.train.size());
  open_loaders(survey);

  const std::int64_t epoch_steps = train_loader_->batches_per_epoch();
  schedule_ = {*options_.lr,
               std::llround(*options_.warmup_epochs * static_cast<double>(epoch_steps)),
               *options_.epochs * epoch_steps};
  folder_.emplace(options_);
  observer_.note(fmt::format("Training: {} epochs, batch {}, {} at rate {:.3g}, into {}",
                             *options_.epochs, *options_.batch_size, options_.optimizer,
                             *options_.lr, folder_->path().string()));
}

// Chooses the batch size from the memory plan, before anything large is allocated.
void Trainer::compile() {
  Backend& backend = device_.backend();
  const StepRecipe recipe = resolve_recipe(options_);
  const bool automatic = !options_.batch_size;
  const int wanted = options_.batch_size.value_or(
      preferred_batch_size(model_.spec.preprocessing, data_.train.size()));
  int batch = static_cast<int>(std::min<std::int64_t>(wanted, data_.train.size()));
  std::int64_t arena_bytes = 0;
  std::int64_t bytes = 0;
  for (;; batch /= 2) {
    learner_.emplace(build_step_graph(model_.spec, batch, recipe, device_.fusion()), backend);
    // Validation has no reason to follow a tiny training batch, and needs far less memory.
    classifier_.emplace(model_.spec, std::max(batch, std::min(4 * batch, 32)), device_);
    arena_bytes = std::max(learner_->program().arena_bytes(), classifier_->program().arena_bytes());
    bytes = arena_bytes + learner_->state_bytes();
    const bool roomy = static_cast<double>(bytes) <=
                       kAutomaticMemoryShare * static_cast<double>(backend.memory_bytes());
    if (roomy || !automatic || batch == 1) break;
  }
  device_.require_memory(bytes, batch);
  options_.batch_size = batch;
  observer_.note(fmt::format("Device: {}, {}, {} of memory planned", backend.description(),
                             options_.compute.precision, format_bytes(bytes)));

  const Buffer arena = backend.allocate(arena_bytes);
  learner_->start(std::exchange(model_.weights, {}), arena);
  classifier_->share(learner_->state(), arena);
}

void Trainer::open_loaders(const ImageSurvey& survey) {
  const Preprocessing& input = model_.spec.preprocessing;
  const auto seed = static_cast<std::uint64_t>(options_.seed);
  // Validation reads images as `flatout eval` does, whatever suits training.
  const DataOptions as_asked = options_.loading;
  resolve_loading(options_.loading, options_.augmentation, data_.train, survey, input,
                  device_.context());
  train_loader_.emplace(data_.train,
                        LoaderOptions{input, *options_.batch_size, options_.loading,
                                      options_.augmentation, seed, *options_.epochs},
                        device_.context());
  if (data_.validation.size() == 0) return;
  validation_loader_.emplace(data_.validation,
                             LoaderOptions{input, classifier_->batch_size(), as_asked, std::nullopt,
                                           seed, *options_.epochs},
                             device_.context());
}

TrainResult Trainer::run() {
  since_start_.restart();
  for (int epoch = 0; epoch < *options_.epochs; ++epoch) {
    EpochMetrics metrics = train_epoch(epoch);
    if (validation_loader_) validate(metrics);
    save(metrics);
    observer_.note(summary(metrics, *options_.epochs));
  }

  std::vector<SkippedFile> skipped = train_loader_->skipped();
  if (validation_loader_) {
    for (const SkippedFile& file : validation_loader_->skipped()) skipped.push_back(file);
  }
  return {folder_->path().string(),
          folder_->best_model().string(),
          data_.classes,
          data_.train.size(),
          data_.validation.size(),
          steps_,
          *options_.batch_size,
          images_ / training_seconds_,
          best_top1_,
          skipped};
}

EpochMetrics Trainer::train_epoch(int epoch) {
  Loader& loader = *train_loader_;
  const Stopwatch watch;
  const Totals before = learner_->totals();
  const double waited_before = loader.seconds_waited();
  const auto data_wait = [&] {
    return (loader.seconds_waited() - waited_before) / watch.seconds();
  };
  Progress progress{.activity = fmt::format("epoch {}/{}", epoch + 1, *options_.epochs),
                    .total = data_.train.size()};
  observer_.progress(progress);

  double rate = 0;
  const std::int64_t steps_before = steps_;
  std::int64_t position = epoch * loader.batches_per_epoch();
  Stopwatch since_report;
  loader.start_epoch(epoch);
  while (const Batch* batch = loader.next()) {
    rate = schedule_.at(position++);
    learner_->step(*batch, rate);
    ++steps_;
    progress.done += batch->size;
    if (!since_report.every(0.1)) continue;
    const Totals now = learner_->totals();
    check_divergence(now, kMostSkippedInARow);
    if (now.samples > before.samples) {
      progress.loss = (now.loss - before.loss) / (now.samples - before.samples);
    }
    progress.data_wait = data_wait();
    progress.seconds_left = since_start_.seconds() / static_cast<double>(position) *
                            static_cast<double>(schedule_.steps - position);
    observer_.progress(progress);
  }
  if (steps_ == steps_before) {
    reject("no image in {} could be read; `flatout data check` lists the reasons", options_.data);
  }

  const Totals after = learner_->totals();
  const double seconds = watch.seconds();
  check_divergence(after, std::min(kMostSkippedInARow, steps_ - steps_before));
  if (after.skipped_steps > before.skipped_steps) {
    observer_.warning(
        fmt::format("{} steps were not finite and were skipped; a lower --lr may help",
                    after.skipped_steps - before.skipped_steps));
  }
  images_ += static_cast<double>(progress.done);
  training_seconds_ += seconds;
  const double samples = after.samples - before.samples;
  return {.epoch = epoch + 1,
          .steps = steps_,
          .learning_rate = rate,
          .train_loss = (after.loss - before.loss) / samples,
          .train_top1 = (after.correct - before.correct) / samples,
          .images_per_second = static_cast<double>(progress.done) / seconds,
          .data_wait = data_wait()};
}

void Trainer::check_divergence(const Totals& totals, std::int64_t limit) const {
  if (totals.skipped_in_a_row < static_cast<double>(limit)) return;
  fail("training diverged: the last {} steps were not finite; try a --lr well below {:.3g}",
       totals.skipped_in_a_row, *options_.lr);
}

void Trainer::validate(EpochMetrics& metrics) {
  classifier_->prepare();
  const Scores scores =
      score_all(*classifier_, *validation_loader_,
                {.activity = "validating", .total = data_.validation.size()}, observer_);
  metrics.val_loss = scores.loss();
  metrics.val_top1 = scores.top1().accuracy();
}

void Trainer::save(const EpochMetrics& metrics) {
  const Model model{model_.spec, learner_->weights(),
                    static_cast<std::int64_t>(learner_->totals().applied_steps)};
  for (const auto& [name, tensor] : model.weights) {
    if (all_finite(tensor.values)) continue;
    fail("training diverged: {} is no longer finite; try a --lr well below {:.3g}", name,
         *options_.lr);
  }
  // A tie goes to the later epoch, and so does a run without validation.
  const bool best = metrics.val_top1 >= best_top1_;
  if (best) best_top1_ = metrics.val_top1;
  folder_->save(model, best);
  folder_->record(metrics);
}

}  // namespace flatout
