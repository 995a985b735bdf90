#pragma once

#include <string>

#include "data/survey.h"
#include "flatout/data.h"
#include "image/augment/augmenter.h"
#include "image/preprocessing.h"

namespace flatout::inline data {

// True for images like MNIST's or CIFAR's, which are used at their own size.
bool is_tiny(const ImageSurvey& survey);

// The preset that "auto" stands for.
std::string choose_preset(const ImageSurvey& survey, const Preprocessing& preprocessing);

// Fills the unset members of `options` from its preset, which may not be "auto". Rejects values
// that are out of range.
Augmentation resolve_augmentation(AugmentOptions& options, const Preprocessing& preprocessing);

// The flags that are in effect.
std::string describe(const Augmentation& augmentation);

}  // namespace flatout::inline data
