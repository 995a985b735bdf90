#pragma once

#include <vector>

#include "data/survey.h"
#include "engine/device.h"
#include "flatout/train.h"

// Finds out whether a change to the images takes their labels away.
namespace flatout::inline training {

// What a classifier loses when the images are changed.
struct Harm {
  // `before` and `after` say for each image whether it was right.
  Harm(const std::vector<bool>& before, const std::vector<bool>& after, double chance);

  bool is_certain = false;  // more than luck explains
  bool is_severe = false;   // most of its lead over chance
};

// The share of the most frequent label.
double chance_of(const std::vector<int>& labels);

// These turn off what the flags leave open, and say why.
void forgo_flips(AugmentOptions& augmentation, Observer& observer);
void forgo_crops(AugmentOptions& augmentation, Observer& observer);

// For --augment auto. It asks a nearest-neighbour classifier on thumbnails, so it notices only
// what shows in those.
void guard_labels(TrainOptions& options, const Samples& train, const ImageSurvey& survey,
                  Device& device);

}  // namespace flatout::inline training
