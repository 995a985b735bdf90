#pragma once

#include <cstdint>
#include <string_view>

namespace flatout::inline data {

// docs/reference/formats.md describes the layout.
constexpr std::string_view kPackMagic = "FLATPACK";
constexpr std::uint64_t kPackVersion = 3;  // whose classes may be sets of labels
constexpr std::uint64_t kPackVersionWithoutTags = 2;
constexpr std::size_t kPackHeaderBytes = 16;  // the magic and the version
constexpr std::size_t kPackFooterBytes = 16;  // the index's offset and checksum
constexpr std::size_t kPackGapBytes = 64;     // zeros between the records and the index

struct PackEntry {
  std::uint64_t offset;
  std::uint64_t checksum;
  std::uint32_t bytes;
  std::uint32_t class_index;
  std::uint32_t height;  // 0 if the record is an encoded file
  std::uint32_t width;
};
static_assert(sizeof(PackEntry) == 32);

}  // namespace flatout::inline data
