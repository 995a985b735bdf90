#include "recipe/cross_validation.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupted.h"
#include "data/content.h"
#include "features/folds.h"
#include "model_io/any_format.h"
#include "recipe/inner_run.h"
#include "run/lineage.h"
#include "run/run_folder.h"

namespace flatout::inline recipe {
namespace {

std::vector<Fold> whole_folds(const FeatureTable& table, int count, std::uint64_t seed) {
  std::vector<Fold> folds = make_folds(table.rows, table.all(), count, seed);
  const auto filled =
      std::ranges::count_if(folds, [](const Fold& fold) { return !fold.held_out.empty(); });
  if (filled < count)
    reject("--folds is {}, but the data has only {} separate images or groups; give fewer", count,
           filled);
  return folds;
}

}  // namespace

void FoldedHeads::add_stage(HeadFitter& fitter, Observer& observer) {
  if (folds_.empty()) return;
  const std::vector<Fold> folds =
      whole_folds(fitter.table(), static_cast<int>(folds_.size()), fitter.problem().seed);
  for (std::size_t index = 0; index < folds.size(); ++index) {
    observer.progress({.activity = "cross-validating",
                       .unit = "folds",
                       .done = static_cast<std::int64_t>(index),
                       .total = std::ssize(folds)});
    const PenaltyChoice choice = fitter.choose(folds[index].training);
    Best& best = folds_[index];
    if (best.loss && !(choice.calibration.loss < *best.loss)) continue;
    const FittedHead head = fitter.fit(folds[index].training, choice);
    best = {choice.calibration.loss, fitter.judge(head, fitter.table(), folds[index].held_out)};
  }
}

Outcomes FoldedHeads::outcomes() const {
  Outcomes all;
  for (const Best& fold : folds_) all.insert(all.end(), fold.outcomes.begin(), fold.outcomes.end());
  return all;
}

Headline folded_headline(Outcomes outcomes, const TrainOptions& options, const ModelSpec& spec,
                         const RunInputs& inputs) {
  const std::string origin =
      fmt::format("of {}, each held out in one of {} folds", options.data, options.folds);
  return task_of(spec).summarize(std::move(outcomes), {inputs.data.train, spec.classes, origin,
                                                       &inputs.record, options.score_seen});
}

void cross_validate_by_steps(const TrainOptions& options, RunInputs inputs, TrainResult& result,
                             Observer& observer) {
  Device device(options.compute, observer);
  Observer quiet;
  inputs.record =
      record_of_start(options, {device.context().pool, quiet}).value_or(TrainingRecord());
  const Samples& all = inputs.data.train;
  content_keys(all, device.context());
  FeatureTable table;
  for (std::uint32_t sample = 0; sample < all.size(); ++sample)
    table.rows.push_back(row_of(all, sample));

  TrainOptions each = options;
  each.patience = 0;
  each.trace.clear();
  Outcomes outcomes;
  ModelSpec spec;
  int number = 0;
  try {
    for (const Fold& fold :
         whole_folds(table, options.folds, static_cast<std::uint64_t>(options.seed))) {
      observer.note(fmt::format("Fold {} of {}", ++number, options.folds));
      const Samples held_out = all.subset(fold.held_out);
      const InnerResult trained = train_inner_run(
          each, std::filesystem::path(result.run_dir) / (kFoldPrefix + std::to_string(number)),
          inputs, all.subset(fold.training), held_out, {}, observer);
      if (trained.ended != "epochs") {
        result.ended = trained.ended;
        return;
      }
      const Model model = read_model_file(trained.model, observer);
      spec = model.spec;
      std::vector<SkippedFile> known_by_now;
      for (Scores::Outcome outcome : Judge(model, options.loading, device)
                                         .outcomes_of(held_out, "scoring the fold", known_by_now)) {
        outcome.guess.sample = fold.held_out[outcome.guess.sample];
        outcomes.push_back(outcome);
      }
    }
  } catch (const Interrupted&) {
    result.ended = "interrupted";
    return;
  }
  result.cross_validation = folded_headline(std::move(outcomes), options, spec, inputs).score;
  if (result.validation) return;
  result.validation = result.cross_validation;
  if (!spec.is_multi_label()) result.val_top1 = result.validation->top1;
  result.val_samples = result.validation->samples;
}

}  // namespace flatout::inline recipe
