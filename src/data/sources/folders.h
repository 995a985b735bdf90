#pragma once

#include <filesystem>

#include "data/sources/file_source.h"
#include "data/sources/homes.h"
#include "data/sources/tables/placements.h"

namespace flatout::inline data {

// Adds the images in the homes' classes, at any depth, to `part` or to the parts that subfolders or
// `placements` give them. Frees the listings as it goes.
void add_class_folders(const std::vector<Home>& homes, Part part, const Placements& placements,
                       Opening& opening, FileParts& parts);

// Adds every image under `root` with an empty class.
void add_unlabelled_images(const std::filesystem::path& root, FileSource& source,
                           IgnoredFiles& ignored, Context context, const DataFiles& files = {});

}  // namespace flatout::inline data
