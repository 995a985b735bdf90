#pragma once

#include <xxhash.h>

#include <cstdint>

#include "image/buffer.h"

namespace flatout::inline data {

// XXH3, 64 bits. Stored files depend on it.
inline std::uint64_t checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace flatout::inline data
