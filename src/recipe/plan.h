#pragma once

#include <cstdint>

#include "features/head_choice.h"
#include "options/checks.h"

// How far a run in stages goes. It follows from counts and not from times, so that runs repeat.
namespace flatout::inline recipe {

struct Situation {
  Effort effort = Effort::normal;
  bool on_gpu = false;
  bool has_tiny_images = false;
  std::int64_t training_images = 0;
  bool goes_on = false;  // from a model of the user's, which has been adapted to such images
};

// Whether the best model so far makes errors that more work might remove.
bool leaves_room(const PenaltyChoice& choice, const Situation& situation);

bool tries_larger_size(const Situation& situation);

// 0 for no fine-tuning.
int fine_tuning_epochs(const Situation& situation);

}  // namespace flatout::inline recipe
