#pragma once

#include <filesystem>
#include <vector>

#include "data/sources/folder_scan.h"
#include "flatout/observer.h"

namespace flatout::inline data {

// The index of a scan lives under $XDG_CACHE_HOME or ~/.cache. It only saves time: one that is
// absent, damaged or of another version loads as empty, and one that cannot be saved is a note.

std::vector<ScannedFolder> load_scan_index(const std::filesystem::path& root);
void save_scan_index(const std::filesystem::path& root, const std::vector<ScannedFolder>& folders,
                     Observer& observer);

}  // namespace flatout::inline data
