#include "recipe/plan.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace flatout::inline recipe {

bool leaves_room(const Trial& trial, const Situation& situation) {
  if (trial.labels.empty() || situation.effort == Effort::quick) return false;
  return trial.errors() > 0;
}

bool tries_larger_size(const Situation& situation) { return !situation.has_tiny_images; }

int fine_tuning_epochs(const Situation& situation) {
  return situation.effort == Effort::best ? 5 : 0;
}

}  // namespace flatout::inline recipe
