#pragma once

#include <filesystem>

#include "data/samples.h"

namespace flatout::inline report {

// A table of each image with its class and part. A very large set lists only what is not trained
// on, so that its run starts as quickly.
void write_split_list(const std::filesystem::path& file, const TrainingData& data);

}  // namespace flatout::inline report
