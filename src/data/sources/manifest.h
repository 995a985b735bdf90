#pragma once

#include <filesystem>

#include "data/dataset.h"

namespace flatout {

// A CSV or TSV file that lists images and their classes, and perhaps their parts.
Dataset open_manifest(const std::filesystem::path& path, Opening& opening);

}  // namespace flatout
