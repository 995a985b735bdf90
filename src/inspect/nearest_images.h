#pragma once

#include <vector>

#include "engine/device.h"
#include "features/likeness.h"
#include "flatout/explain.h"
#include "flatout/train.h"

namespace flatout::inline inspect {

struct NearImage {
  ImageRef image;
  double similarity = 0;
};

// The data that a model's run was trained on, with its flags for reading; no data if it has no run.
TrainOptions training_of(const ExplainOptions& options);

// For each of the samples, the training images whose features are nearest. The lists are empty,
// after a note of the reason, if those images are not at hand.
std::vector<std::vector<NearImage>> nearest_training_images(const ExplainOptions& options,
                                                            const Model& model,
                                                            const Samples& samples, Device& device);

}  // namespace flatout::inline inspect
