#include "recipe/inner_run.h"

#include <map>

#include "base/machine.h"
#include "engine/classify.h"
#include "train/trainer.h"

namespace flatout::inline recipe {

bool resumes_inner_run(const TrainOptions& outer, const std::filesystem::path& folder) {
  std::error_code absent;
  return outer.resume && std::filesystem::exists(folder / "config.toml", absent);
}

InnerResult train_inner_run(TrainOptions options, const std::filesystem::path& folder,
                            const RunInputs& outer, const Samples& training,
                            const Samples& held_out, std::optional<Model> start,
                            Observer& observer) {
  options.resume = resumes_inner_run(options, folder);
  options.out = folder.string();
  options.force = false;
  options.effort.clear();
  options.folds = 0;
  RunInputs inputs{{.classes = outer.data.classes,
                    .train = training,
                    .validation = held_out,
                    .validates_on_test = true,
                    .validation_origin = "held out from the training images"},
                   {},
                   outer.survey,
                   true};
  std::optional<Trainer> trainer(std::in_place, std::move(options), observer,
                                 RunSetup{{}, std::move(inputs), std::move(start)});
  InnerResult result{trainer->run()};
  if (const RunState& state = trainer->plan().state; state.steps > 0)
    result.all_steps = point_between({}, state.now, state.steps, trainer->plan().schedule.peak);
  trainer.reset();
  return_freed_memory();
  return result;
}

Judge::Judge(const Model& model, DataOptions loading, Device& device)
    : spec_(model.spec),
      loading_(std::move(loading)),
      device_(device),
      classifier_(spec_,
                  std::max(1, (device.backend().is_host() ? 8 : 64) / spec_.preprocessing.frames),
                  device) {
  classifier_.start(model.weights);
}

Trial Judge::try_on(const Samples& samples, const std::optional<AugmentOptions>& augment) {
  Loader loader(samples, {spec_.preprocessing, classifier_.batch_size(), loading_, augment},
                device_.context());
  std::map<std::int64_t, std::vector<float>> scores;
  classify_all(classifier_, loader, {.activity = "judging", .total = samples.size()},
               device_.context().observer,
               [&](std::int64_t sample, int /*label*/, std::span<const float> logits) {
                 scores[sample].assign(logits.begin(), logits.end());
               });
  Trial trial{classifier_.classes()};
  for (const auto& [sample, logits] : scores) {
    trial.labels.push_back(samples.label(sample));
    samples.append_marks(sample, trial.marks);
    trial.scores.insert(trial.scores.end(), logits.begin(), logits.end());
  }
  return trial;
}

Outcomes Judge::outcomes_of(const Samples& samples, const char* activity,
                            std::vector<SkippedFile>& skipped) {
  Loader loader(samples, {spec_.preprocessing, classifier_.batch_size(), loading_},
                device_.context());
  Outcomes outcomes =
      judge_all(spec_, classifier_, loader, samples, activity, device_.context().observer);
  skipped = loader.skipped();
  return outcomes;
}

}  // namespace flatout::inline recipe
