#include "image/codecs/codecs.h"

#include <fmt/core.h>

namespace flatout::inline image {

ImageSize checked_size(std::int64_t height, std::int64_t width) {
  constexpr std::int64_t kMostPixels = 250'000'000;
  constexpr std::int64_t kLongestSide = 1'000'000;
  if (height < 1 || width < 1) throw BadImage("the header gives no valid size");
  if (height > kLongestSide || width > kLongestSide || height * width > kMostPixels) {
    throw BadImage(fmt::format("{}x{} pixels are over the limit of {} megapixels or {} a side",
                               width, height, kMostPixels / 1'000'000, kLongestSide));
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

void refuse_cut_off() { throw BadImage("the file is cut off"); }

}  // namespace flatout::inline image
