#pragma once

#include <filesystem>

#include "data/dataset.h"

namespace flatout::inline data {

// Checks the index. Each record is checked when it is first read.
Dataset open_pack(const std::filesystem::path& path, const Opening& opening);

}  // namespace flatout::inline data
