#pragma once

#include <cstdint>
#include <string_view>

namespace flatout::inline base {

// Reads "512MB", "1.5 GB", "4G" (powers of 1000), "2GiB" (powers of 1024) or a plain number of
// bytes. Rejects anything else, naming `flag`.
std::int64_t parse_byte_size(std::string_view text, std::string_view flag);

}  // namespace flatout::inline base
