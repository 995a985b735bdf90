#pragma once

#include <string>

#include "data/dataset.h"

namespace flatout::inline data {

// Lets `opening.files` take the file for a folder, if it is a zip or a tar file of folders. A tar
// shard, which pairs images with ".cls" members or repeats names, is none.
bool mount_archive(const std::string& path, Opening& opening);

// Does that for every file on the way, as for "data.zip" in "data.zip/train.csv".
void mount_archives_in(const std::string& path, Opening& opening);

}  // namespace flatout::inline data
