#include "recipe/frozen_stage.h"

#include <algorithm>

#include <fmt/core.h>
#include <utility>
#include "base/machine.h"
#include "features/familiar.h"
#include "run/run_folder.h"
#include "tasks/class_weights.h"

namespace flatout::inline recipe {
namespace {

namespace fs = std::filesystem;

fs::path features_of_start(const TrainOptions& options) {
  const fs::path start = local_starting_model(options);
  std::error_code absent;
  return start.empty()
             ? start
             : (fs::is_directory(start, absent) ? start : start.parent_path()) / kFeaturesName;
}

// What the starting model learned lies in its head alone, unless its images are here again. Where
// they are, that head would give their labels away to the cross-validation.
bool needs_old_head(const FeatureTable& table, const TrainingRecord& record) {
  const auto again = std::ranges::count_if(
      table.rows, [&](const FeatureTable::Row& row) { return record.has_trained_on(row.key); });
  return 2 * again < std::min(std::ssize(table.rows), record.size());
}

// Lifting a class that cannot be told apart would only make the model guess it at random.
bool stop_lifting(const std::vector<int>& at_chance, std::vector<float>& weights) {
  const std::vector<float> before = weights;
  for (const int label : at_chance) weights[label] = std::ranges::min(before);
  return weights != before;
}

}  // namespace

FrozenStage::FrozenStage(Model start, const TrainOptions& options, const fs::path& run,
                         Device& device)
    : model(std::move(start)), folder(run / kFeaturesName) {
  extractor.emplace(model,
                    Extractor::Settings{folder, features_of_start(options), options.batch_size,
                                        options.loading, static_cast<std::uint64_t>(options.seed)},
                    device);
  flops_per_image = extractor->flops_per_image();
}

void FrozenStage::extract(const Samples& train,
                          const std::function<bool(std::int64_t, std::int64_t)>& goes_on) {
  training = extractor->extract(train, {"features", true, goes_on});
  skipped = training.skipped;
  validation = {};
}

void FrozenStage::solve(const TrainOptions& options, const RunInputs& inputs, Device& device) {
  device.context().observer.progress({.activity = "solving the head"});
  HeadProblem problem{task_of(model.spec), static_cast<int>(model.spec.classes.size()),
                      class_weights(options.class_weights, inputs.data)};
  if (needs_old_head(training.table, inputs.record)) problem.prior = head_of(model);
  problem.memory_bytes = std::max<std::int64_t>(0, (device.host_memory() - resident_bytes()) / 2);
  problem.seed = static_cast<std::uint64_t>(options.seed);
  fitter = make_fitter(model.spec, training.table, problem, folder, device);
  choice = fitter->choose(training.table.all());
  if (options.class_weights == "lifted" &&
      stop_lifting(classes_at_chance(choice.trial), problem.class_weights)) {
    fitter = make_fitter(model.spec, training.table, problem, folder, device);
    // The loss stays, so that stages are compared with the same weights.
    const double loss = choice.calibration.loss;
    choice = fitter->choose(training.table.all());
    choice.calibration.loss = loss;
  }
  solved = fitter->fit(training.table.all(), choice);
  solved.put_into(model);
  const Familiarity earlier = std::exchange(model.familiarity, {});
  if (!can_learn_familiarity(model.spec)) return;
  Familiarity& own = model.familiarity =
      learn_familiarity(some_features_of(training.table, problem.classes));
  // The images that the old head stands for are familiar too.
  if (problem.prior && !own.empty() && earlier.width == own.width)
    own.centres.insert(own.centres.end(), earlier.centres.begin(), earlier.centres.end());
}

void FrozenStage::extract_validation(const Samples& samples) {
  if (samples.size() == 0 || validation.store) return;
  Extractor::Result found = extractor->extract(samples, {"validating"});
  skipped.insert(skipped.end(), found.skipped.begin(), found.skipped.end());
  validation = std::move(found.table);
}

Outcomes FrozenStage::judge() { return fitter->judge(solved, validation, validation.all()); }

void FrozenStage::add_suspects_to(Findings& findings) {
  const FeatureTable& table = training.table;
  Rows rows;
  for (const Fold& fold : trial_folds(table, fitter->problem(), table.all()))
    rows.insert(rows.end(), fold.held_out.begin(), fold.held_out.end());
  Trial trial = choice.trial;
  for (float& score : trial.scores) score *= static_cast<float>(choice.calibration.sharpness);
  findings.add_suspects(trial, table, rows, 0);
  if (validation.store)
    findings.add_suspects(fitter->try_on(solved, validation, validation.all()), validation,
                          validation.all(), 1);
}

std::string FrozenStage::description() const { return frozen_stage_in_words(model.spec); }

std::string frozen_stage_in_words(const ModelSpec& spec) {
  return fmt::format(
      "a head {}on frozen features at {}",
      spec.takes_clips() ? fmt::format("over time ({}) ", time_head_name(spec.time_head)) : "",
      to_string(spec.input_size()));
}

}  // namespace flatout::inline recipe
