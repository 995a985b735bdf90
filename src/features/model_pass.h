#pragma once

#include "engine/device.h"
#include "features/familiar.h"
#include "features/trial.h"

namespace flatout::inline features {

// What a whole model makes of some samples.
struct ModelPass {
  Trial trial;
  LabelledFeatures features;  // has no values if there are too many for each sample
};

// Of as many of the samples of each class as learn_familiarity wants. Bad files go unmentioned.
ModelPass pass_over_each_class(const Model& model, const Samples& samples, Device& device);
// Of at most 2,000 of the samples, evenly spread.
ModelPass pass_over_some(const Model& model, const Samples& samples, Device& device);

}  // namespace flatout::inline features
