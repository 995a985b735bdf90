#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"

namespace flatout::inline data {

// Parquet files with an image's bytes in each row, as the Hugging Face hub serves them. The parts
// come from the files' names or from a split column.
Dataset open_parquet(const std::vector<std::string>& paths, Opening& opening);

}  // namespace flatout::inline data
