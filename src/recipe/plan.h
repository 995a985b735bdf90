#pragma once

#include <cstdint>
#include <optional>

#include "features/head_choice.h"
#include "options/checks.h"
#include "train/run_inputs.h"

// How far a run in stages goes. It follows from counts and not from times, so that runs repeat.
namespace flatout::inline recipe {

struct Situation {
  Effort effort = Effort::normal;
  bool on_gpu = false;
  bool has_tiny_images = false;
  std::int64_t training_images = 0;
  bool goes_on = false;  // from a model of the user's, which has been adapted to such images
  bool has_clips = false;
};

Situation situation_of(const TrainOptions& options, const RunInputs& inputs, bool on_gpu);

// Whether the best model so far makes errors that more work might remove.
bool leaves_room(const PenaltyChoice& choice, const Situation& situation);

bool tries_larger_size(const Situation& situation);

// 0 for no fine-tuning.
int fine_tuning_epochs(const Situation& situation);
// Unset where the flags leave them to the score of the stages before.
std::optional<int> fine_tuning_epochs_asked(const TrainOptions& options,
                                            const Situation& situation);

// One of so many parts of the training images is kept out of fine-tuning, to judge it.
int fine_tuning_parts(std::int64_t images);
constexpr std::int64_t kImagesToTryAugmentation = 128;
// Unset for the usual, automatic one.
std::optional<int> fine_tuning_batch_size(std::int64_t images_to_see, bool on_gpu);

}  // namespace flatout::inline recipe
