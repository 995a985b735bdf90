#pragma once

#include <string>

#include "data/dataset.h"

namespace flatout::inline data {

// Recognises the layout of a folder or a mounted archive, or rejects it with what was found.
Dataset open_folder(const std::string& root, Opening& opening);

}  // namespace flatout::inline data
