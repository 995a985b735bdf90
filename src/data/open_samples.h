#pragma once

#include <filesystem>

#include "data/dataset.h"
#include "data/samples.h"

namespace flatout {

// The dataset's parts under its own classes, with no split made.
TrainingData label_dataset(const Dataset& dataset, const std::filesystem::path& path);

}  // namespace flatout
