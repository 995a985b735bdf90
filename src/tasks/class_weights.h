#pragma once

#include <string>
#include <vector>

#include "data/samples.h"
#include "flatout/train.h"

namespace flatout::inline tasks {

// Reads --class-weights: one for each class, or none if `text` is empty. Throws InputError.
std::vector<float> class_weights(const std::string& text, const TrainingData& data);

// Sets --class-weights if some class is far smaller than the largest, and no flag deals with that.
void lift_small_classes(TrainOptions& options, const TrainingData& data, Observer& observer);

}  // namespace flatout::inline tasks
