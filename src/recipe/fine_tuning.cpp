#include "recipe/fine_tuning.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <numeric>
#include <utility>
#include "base/machine.h"
#include "features/folds.h"
#include "features/model_pass.h"
#include "model_io/any_format.h"
#include "recipe/inner_run.h"
#include "recipe/plan.h"
#include "run/run_folder.h"
#include "train/label_guard.h"

namespace flatout::inline recipe {
namespace {

std::vector<bool> right_answers(const Trial& trial) {
  std::vector<bool> right;
  for (std::size_t row = 0; row < trial.labels.size(); ++row) right.push_back(trial.is_right(row));
  return right;
}

Samples part_of(const Samples& samples, const FeatureTable& table, const Rows& rows) {
  std::vector<std::uint32_t> chosen;
  for (const std::uint32_t row : rows) chosen.push_back(table.rows[row].sample);
  return samples.subset(std::move(chosen));
}

// An inner run settles what was left open, and holds to it when it is resumed.
void take_settled(const TrainOptions& stored, TrainOptions& options) {
  if (!options.lr) options.lr = stored.lr;
  if (!options.batch_size) options.batch_size = stored.batch_size;
  if (!options.head_lr_factor) options.head_lr_factor = stored.head_lr_factor;
  if (!options.micro_batch) options.micro_batch = stored.micro_batch;
  if (options.lr_factor.empty()) options.lr_factor = stored.lr_factor;
  options.augmentation = stored.augmentation;
  options.loading = stored.loading;
  options.img_size.clear();
  options.fit.clear();
}

}  // namespace

FineTuning::FineTuning(FrozenStage& start, const RunInputs& inputs, Device& device)
    : start_(start),

      inputs_(inputs),
      device_(device),
      is_judge_(inputs.data.train.size()) {
  const FeatureTable& table = start.training.table;
  const int parts = fine_tuning_parts(std::ssize(table.rows));
  const Fold fold = make_folds(table.rows, table.all(), parts, start.fitter->problem().seed).back();
  // A class that has only one unit must be learned.
  std::vector<bool> is_learned(inputs.data.classes.size());
  for (const std::uint32_t row : fold.training) is_learned[table.rows[row].label] = true;
  for (const std::uint32_t row : fold.held_out)
    is_judge_[table.rows[row].sample] = is_learned[table.rows[row].label];
  training_ = part_of(inputs.data.train, table, rows_of(false));
  judges_ = part_of(inputs.data.train, table, rows_of(true));
}

Rows FineTuning::rows_of(bool judging) const {
  const FeatureTable& table = start_.training.table;
  Rows rows = table.all();
  std::erase_if(rows,
                [&](std::uint32_t row) { return is_judge_[table.rows[row].sample] != judging; });
  return rows;
}

// The solved head knows the labels far better than thumbnails do, so it is asked too.
void FineTuning::choose_augmentation(AugmentOptions& augmentation, const Model& model,
                                     const FittedHead& head, const DataOptions& loading) {
  constexpr double kCropScale = 0.7;
  if (augmentation.augment != "auto") return;
  Rows first(std::min(judges_.size(), kImagesToTryAugmentation));
  std::iota(first.begin(), first.end(), 0);
  Rows rows = rows_of(true);
  rows.resize(first.size());
  const Trial plain = start_.fitter->try_on(head, start_.training.table, rows);
  Judge judge(model, loading, device_);
  const auto harms = [&](const AugmentOptions& change) {
    const Trial changed = judge.try_on(judges_.subset(first), change);
    if (changed.labels != plain.labels) return true;
    const Harm harm(right_answers(plain), right_answers(changed),
                    plain.marks.empty() ? chance_of(plain.labels) : 0);
    return harm.is_certain || harm.is_severe;
  };
  Observer& observer = device_.context().observer;
  if (harms({.augment = "none", .hflip = 1})) forgo_flips(augmentation, observer);
  if (harms({.augment = "none", .crop_scale = kCropScale})) forgo_crops(augmentation, observer);
  augmentation.augment = "crop";
  if (!augmentation.crop_scale) augmentation.crop_scale = kCropScale;
}

FineTuning::Result FineTuning::run(TrainOptions options, const std::filesystem::path& folder) {
  Observer& observer = device_.context().observer;
  const FeatureTable& table = start_.training.table;
  const FittedHead unbiased = start_.fitter->fit(rows_of(false), start_.choice);
  const Trial before = start_.fitter->try_on(unbiased, table, rows_of(true));
  std::optional<Model> start;
  if (!resumes_inner_run(options, folder) || !std::filesystem::exists(folder / kCheckpointName)) {
    unbiased.put_into(start.emplace(start_.model));
    choose_augmentation(options.augmentation, *start, unbiased, options.loading);
    return_freed_memory();
    if (!options.batch_size)
      options.batch_size = start->spec.takes_clips()
                               ? std::nullopt
                               : fine_tuning_batch_size(training_.size() * *options.epochs,
                                                        !device_.backend().is_host());
    // The head is solved already.
    if (!options.head_lr_factor) options.head_lr_factor = 1;
    options.img_size = to_string(start_.model.spec.input_size());
  } else {
    take_settled(options_to_resume(folder), options);
  }
  Result result{
      train_inner_run(options, folder, inputs_, training_, judges_, std::move(start), observer)};
  if (result.run.ended == "interrupted") return result;

  result.model = read_model_file(result.run.model, observer);
  const Trial after = Judge(*result.model, options.loading, device_).try_on(judges_);
  const std::vector<float>& weights = start_.fitter->problem().class_weights;
  const Calibration calibration = calibrate(after, weights);
  result.is_better = std::pair(after.errors(), calibration.loss) <
                     std::pair(before.errors(), calibrate(before, weights).loss);
  result.evidence = fmt::format(
      "it misjudges {} of {} training images that were set aside, and the head alone {}",
      after.errors(), after.labels.size(), before.errors());
  // Label smoothing leaves a model too unsure.
  sharpen(*result.model, calibration.sharpness);
  if (result.is_better && can_learn_familiarity(result.model->spec)) {
    result.model->familiarity =
        learn_familiarity(pass_over_each_class(*result.model, training_, device_).features,
                          pass_over_some(*result.model, judges_, device_).features);
  }
  if (!after.marks.empty())
    result.model->spec.thresholds = thresholds_for(after, calibration.sharpness);
  return result;
}

}  // namespace flatout::inline recipe
