#include "recipe/plan.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace flatout::inline recipe {
namespace {

int epochs_for(std::int64_t images_to_see, int least, int most, const Situation& situation) {
  return static_cast<int>(
      std::clamp<std::int64_t>(divide_up(images_to_see, situation.training_images), least, most));
}

}  // namespace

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
  if (situation.goes_on && !is_best) return 0;
  if (situation.on_gpu)
    return is_best ? epochs_for(100'000, 5, 30, situation) : epochs_for(30'000, 2, 10, situation);
  if (is_best) return epochs_for(8'000, 2, 5, situation);
  return tries_larger_size(situation) ? 0 : 1;
}

}  // namespace flatout::inline recipe
