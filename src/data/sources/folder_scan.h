#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/context.h"
#include "data/sources/listing.h"

namespace flatout::inline data {

// Changes whenever a file is added to a folder, removed from it or renamed. All zeros: unknown.
struct FolderStamp {
  std::uint64_t inode = 0;
  std::int64_t changed_nanoseconds = 0;

  bool operator==(const FolderStamp&) const = default;
};

struct ScannedFolder {
  std::string path;  // below the root and ending in a slash; empty for the root itself
  FolderStamp stamp;
  Listing listing;
};

// Every folder under `root`, sorted by path. Links are followed unless they lead back up. A large
// tree is remembered in the user's cache folder, and only folders that changed are read again.
std::vector<ScannedFolder> scan_folders(const std::filesystem::path& root, IgnoredFiles& ignored,
                                        Context context);

std::string with_slash(const std::filesystem::path& folder);

}  // namespace flatout::inline data
