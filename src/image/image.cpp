#include "image/image.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace flatout::inline image {

Rect enclosing_rect(const Box& box, ImageSize size) {
  const int top = std::clamp(static_cast<int>(box.top), 0, size.height - 1);
  const int left = std::clamp(static_cast<int>(box.left), 0, size.width - 1);
  const int bottom = static_cast<int>(std::ceil(box.top + box.height));
  const int right = static_cast<int>(std::ceil(box.left + box.width));
  return {top, left, std::clamp(bottom - top, 1, size.height - top),
          std::clamp(right - left, 1, size.width - left)};
}

void copy_pixels(const ImageView& from, const Canvas& to) {
  const auto packed = static_cast<std::ptrdiff_t>(to.row_bytes());
  if (from.channels == to.channels && from.stride == packed && to.stride == packed) {
    std::memcpy(to.data, from.data, to.byte_count());
    return;
  }
  const std::ptrdiff_t width = to.width;
  for (int y = 0; y < to.height; ++y) {
    const std::uint8_t* in = from.row(y);
    std::uint8_t* out = to.row(y);
    if (from.channels == to.channels) {
      std::memcpy(out, in, to.row_bytes());
    } else if (to.channels == 1) {
      for (std::ptrdiff_t x = 0; x < width; ++x) out[x] = luma(in + 3 * x);
    } else {
      for (std::ptrdiff_t x = 0; x < width; ++x) std::memset(out + 3 * x, in[x], 3);
    }
  }
}

void flip_left_right(const Canvas& image) {
  for (int y = 0; y < image.height; ++y) {
    std::uint8_t* left = image.row(y);
    std::uint8_t* end = left + image.row_bytes();
    if (image.channels == 1) {
      std::reverse(left, end);
      continue;
    }
    for (std::uint8_t* right = end - 3; left < right; left += 3, right -= 3) {
      std::swap(left[0], right[0]);
      std::swap(left[1], right[1]);
      std::swap(left[2], right[2]);
    }
  }
}

void flip_top_bottom(const Canvas& image) {
  for (int y = 0; y < image.height / 2; ++y) {
    std::swap_ranges(image.row(y), image.at(y, image.width), image.row(image.height - 1 - y));
  }
}

}  // namespace flatout::inline image
