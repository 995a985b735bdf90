#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"

namespace flatout::inline data {

// By its name, or by its first 512 bytes.
bool is_tar(std::string_view path, std::string_view start);

// Uncompressed tar shards. An image takes its class from the ".cls" member of the same name or, in
// an archive that has no such members, from its folder. The part comes from that folder's parent
// or from the shard's name. Empty if no image has a label.
Dataset open_tar_shards(const std::vector<std::string>& shards, Opening& opening);

}  // namespace flatout::inline data
