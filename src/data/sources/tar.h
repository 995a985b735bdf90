#pragma once

#include <filesystem>
#include <vector>

#include "data/dataset.h"

namespace flatout {

// Uncompressed tar shards. An image takes its class from the ".cls" member of the same name or, in
// an archive that has no such members, from its folder. The part comes from that folder's parent
// or from the shard's name.
Dataset open_tar_shards(const std::vector<std::filesystem::path>& shards, Opening& opening);

}  // namespace flatout
