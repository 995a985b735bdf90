#pragma once

#include <string>

#include "data/dataset.h"

namespace flatout::inline data {

// A table that is given as the data: of images and their classes, or of pixels.
Dataset open_manifest(const std::string& path, Opening& opening);

// The folder that --images names, from the current folder or else from `beside`.
std::string images_folder(const std::string& beside, Opening& opening);

}  // namespace flatout::inline data
