#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/source.h"
#include "data/sources/data_files.h"

namespace flatout::inline data {

// True for names like "train-images-idx3-ubyte.gz" and "t10k-images.idx3-ubyte".
bool is_idx_images_name(std::string_view name);

// Finds the labels beside the images, and holds both in memory. Either may be gzipped.
std::shared_ptr<const Source> open_idx(const std::string& images, const DataFiles& files);

}  // namespace flatout::inline data
