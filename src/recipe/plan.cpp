#include "recipe/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "data/presets.h"
#include "recipe/route.h"

namespace flatout::inline recipe {
namespace {

int epochs_for(std::int64_t images_to_see, int least, int most, const Situation& situation) {
  return static_cast<int>(
      std::clamp<std::int64_t>(divide_up(images_to_see, situation.training_images), least, most));
}

}  // namespace

Situation situation_of(const TrainOptions& options, const RunInputs& inputs, bool on_gpu) {
  return {options.effort.empty() ? Effort::normal : effort_named(options.effort),
          on_gpu,
          is_tiny(inputs.survey),
          inputs.data.train.size(),
          inputs.record.size() > 0,
          options.reading.frames > 1};
}

bool leaves_room(const PenaltyChoice& choice, const Situation& situation) {
  // A small trial may have no errors by luck, but its loss then shows the doubt.
  constexpr double kSureLoss = 0.06;
  if (choice.trial.labels.empty() || situation.effort == Effort::quick) return false;
  return choice.trial.errors() > 0 || choice.calibration.loss > kSureLoss;
}

// Enlarging tiny images further adds no detail. They look unlike what the backbone learned from,
// so the same time gains more in fine-tuning.
bool tries_larger_size(const Situation& situation) { return !situation.has_tiny_images; }

int fine_tuning_epochs(const Situation& situation) {
  const bool is_best = situation.effort == Effort::best;
  if ((situation.goes_on || situation.has_clips) && !is_best) return 0;
  if (situation.on_gpu)
    return is_best ? epochs_for(100'000, 5, 30, situation) : epochs_for(30'000, 2, 10, situation);
  if (is_best) return epochs_for(8'000, 2, 5, situation);
  return tries_larger_size(situation) ? 0 : 1;
}

std::optional<int> fine_tuning_epochs_asked(const TrainOptions& options,
                                            const Situation& situation) {
  if (options.epochs) return options.epochs;
  if (!flag_for_steps(options).empty()) {
    Situation asked = situation;
    asked.effort = Effort::best;
    return fine_tuning_epochs(asked);
  }
  // Folds score solved heads, so they would say nothing of a fine-tuned model.
  if (options.freeze == "backbone" || options.folds > 0 || situation.effort == Effort::quick)
    return 0;
  return std::nullopt;
}

int fine_tuning_parts(std::int64_t images) {
  constexpr std::int64_t kLeastParts = 8;
  constexpr std::int64_t kEnoughJudges = 2000;
  return static_cast<int>(std::clamp<std::int64_t>(images / kEnoughJudges, kLeastParts, 64));
}

// A short run gains more from further steps than it loses to their overhead.
std::optional<int> fine_tuning_batch_size(std::int64_t images_to_see, bool on_gpu) {
  constexpr std::int64_t kShortRun = 16'000;
  constexpr int kSmallBatch = 16;
  return !on_gpu && images_to_see < kShortRun ? std::optional(kSmallBatch) : std::nullopt;
}

}  // namespace flatout::inline recipe
