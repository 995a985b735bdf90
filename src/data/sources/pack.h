#pragma once

#include <filesystem>

#include "data/dataset.h"

namespace flatout {

// Maps the file and checks its index. Each record is checked when it is first read.
Dataset open_pack(const std::filesystem::path& path);

}  // namespace flatout
