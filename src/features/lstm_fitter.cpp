#include "features/lstm_fitter.h"

#include <algorithm>

#include "base/interrupted.h"
#include "data/sample_order.h"
#include "engine/learner.h"
#include "features/clip_head.h"
#include "options/rate_schedule.h"

namespace flatout::inline features {
namespace {

constexpr int kBatch = 16;

StepSettings settings_for(const HeadProblem& problem) {
  StepSettings settings{
      .weight_decay = 0.05, .loss = {0, problem.class_weights}, .start_after = kFramesLayer};
  settings.optimizer.method = Optimize::Method::adamw;
  settings.optimizer.momentum = 0.9;
  settings.optimizer.squares_momentum = 0.99;
  settings.optimizer.epsilon = 1e-8;
  settings.optimizer.largest_norm = 1;
  return settings;
}

RateSchedule schedule_for(std::int64_t clips) {
  constexpr double kPeakRate = 3e-3;
  constexpr std::int64_t kEpochs = 20;
  const std::int64_t steps = std::clamp<std::int64_t>(kEpochs * clips / kBatch, 200, 20'000);
  return {kPeakRate, steps / 20, steps, RateSchedule::Shape::cosine};
}

class LstmFitter final : public HeadFitter {
 public:
  LstmFitter(const ModelSpec& spec, const FeatureTable& table, HeadProblem problem, Device& device)
      : HeadFitter(table, std::move(problem)),
        start_{head_alone(spec, table)},
        device_(device),
        learner_(
            build_step_graph(start_.spec, kBatch, settings_for(this->problem()), device.target()),
            device.backend()),
        classifier_(build_inference_graph(start_.spec, kBatch, device.target(), {kFramesLayer}),
                    device) {
    initialize_missing(start_, this->problem().seed);
  }

  PenaltyChoice choose(const Rows& rows) override {
    PenaltyChoice choice{.trial = {problem().classes}};
    for (const Fold& fold : trial_folds(table(), problem(), rows))
      choice.trial.append(try_on(train(fold.training), table(), fold.held_out));
    if (!choice.trial.labels.empty())
      choice.calibration = calibrate(choice.trial, problem().class_weights);
    return choice;
  }

  Trial try_on(const FittedHead& head, const FeatureTable& other, const Rows& rows) override {
    classifier_.start(head.tensors);
    std::vector<float> scores;
    for (std::size_t first = 0; first < rows.size(); first += kBatch) {
      const auto some =
          std::span(rows).subspan(first, std::min<std::size_t>(kBatch, rows.size() - first));
      std::ranges::copy(classifier_.logits(batch_.of(other, some)), std::back_inserter(scores));
    }
    return trial_of(std::move(scores), problem().classes, other, rows);
  }

 private:
  FittedHead fit_tensors(const Rows& rows, const PenaltyChoice& choice) override {
    FittedHead head = train(rows);
    const Trial own = try_on(head, table(), rows);
    head.top1 = own.top1();
    for (const char* part : {".weight", ".bias"}) {
      for (float& value : head.tensors.at(start_.spec.layers().back().name + part).values)
        value *= static_cast<float>(choice.calibration.sharpness);
    }
    return head;
  }

  // The epochs run into each other, so that batch norm always has a whole batch.
  FittedHead train(const Rows& rows) {
    const std::int64_t clips = std::ssize(rows);
    const RateSchedule schedule = schedule_for(clips);
    learner_.start({start_.weights}, device_.backend().allocate(learner_.program().arena_bytes()));
    Rows some(kBatch);
    for (std::int64_t step = 0, drawn = 0; step < schedule.steps; ++step) {
      if (device_.context().observer.stop_requested()) throw Interrupted();
      for (std::uint32_t& row : some) {
        const Random epoch("head", {problem().seed, static_cast<std::uint64_t>(drawn / clips)});
        row = rows[Permutation(clips, epoch)(drawn++ % clips)];
      }
      learner_.step(batch_.of(table(), some), schedule.at(step));
    }
    const Totals totals = learner_.totals();
    return {.tensors = learner_.weights(),
            .loss = totals.loss / totals.samples,
            .iterations = static_cast<int>(schedule.steps)};
  }

  Model start_;
  Device& device_;
  Learner learner_;
  Classifier classifier_;
  StoredBatch batch_;
};

}  // namespace

std::unique_ptr<HeadFitter> make_lstm_fitter(const ModelSpec& spec, const FeatureTable& table,
                                             HeadProblem problem, Device& device) {
  return std::make_unique<LstmFitter>(spec, table, std::move(problem), device);
}

}  // namespace flatout::inline features
