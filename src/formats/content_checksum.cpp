#include "formats/content_checksum.h"

#include <fmt/ranges.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace flatout::inline formats {

std::string content_checksum(const std::map<std::string, std::string>& metadata,
                             std::vector<RawTensor> tensors) {
  std::uint64_t sum = 0;
  const auto add = [&](std::string_view part) {
    sum = XXH3_64bits_withSeed(part.data(), part.size(), sum);
  };
  for (const auto& [key, value] : metadata) {
    add(key);
    add(value);
  }
  std::ranges::sort(tensors, {}, &RawTensor::name);
  for (const RawTensor& tensor : tensors) {
    add(tensor.name);
    add(tensor.type);
    add(fmt::format("{}", fmt::join(tensor.shape, ",")));
    add(tensor.bytes);
  }
  return fmt::format("{:016x}", sum);
}

}  // namespace flatout::inline formats
