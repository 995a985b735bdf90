#include "formats/stored_shape.h"

#include <algorithm>

#include "formats/damage.h"

namespace flatout::inline formats {

std::uint64_t count_elements(std::string_view name, std::span<const std::uint64_t> shape) {
  constexpr std::size_t kMaxRank = 16;
  constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 48U;
  if (shape.size() > kMaxRank) {
    damaged("tensor {} has {} dimensions, and the limit is {}", quote(name), shape.size(),
            kMaxRank);
  }
  // Zeros are left out, so that callers can multiply any of the extents safely.
  std::uint64_t product = 1;
  for (const std::uint64_t extent : shape) {
    if (extent > kMaxElements / product) damaged("tensor {} is impossibly large", quote(name));
    product *= std::max<std::uint64_t>(extent, 1);
  }
  return std::ranges::count(shape, 0U) > 0 ? 0 : product;
}

}  // namespace flatout::inline formats
