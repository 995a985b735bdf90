#pragma once

#include <string>
#include <vector>

#include "data/sources/homes.h"
#include "data/sources/tables/found_tables.h"
#include "data/sources/tables/placements.h"

namespace flatout::inline data {

// What tables add to data whose training images lie in class folders.
struct TableAdditions {
  Placements placements;
  std::vector<std::string> used;  // their paths
};

// Labels the held-out images that lie in no class folder, and adds them to `parts`. Rejects a
// table whose labels contradict the folders.
TableAdditions read_beside_folders(FoundTables& found, const Homes& homes, Opening& opening,
                                   FileParts& parts);

}  // namespace flatout::inline data
