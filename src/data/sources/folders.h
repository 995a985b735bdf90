#pragma once

#include <filesystem>
#include <memory>

#include "data/dataset.h"
#include "data/sources/file_source.h"

namespace flatout {

// Each folder in `root` is a class, and has its images at any depth. The result may be empty.
std::shared_ptr<const Source> open_class_folders(const std::filesystem::path& root,
                                                 Opening& opening);

// Adds every image under `root` with an empty class.
void add_unlabelled_images(const std::filesystem::path& root, FileSource& source,
                           IgnoredFiles& ignored, Context context);

}  // namespace flatout
