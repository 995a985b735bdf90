#pragma once

#include <string>
#include <vector>

#include "data/samples.h"

namespace flatout::inline tasks {

// Reads --class-weights: one for each class, or none if `text` is empty. Throws InputError.
std::vector<float> class_weights(const std::string& text, const TrainingData& data);

}  // namespace flatout::inline tasks
