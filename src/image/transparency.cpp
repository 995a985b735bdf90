#include "image/transparency.h"

#include <algorithm>

namespace flatout::inline image {
namespace {

bool is_nearly_white(const ImageView& image, bool premultiplied) {
  constexpr std::int64_t kNearlyWhite = 208;
  std::int64_t light = 0;
  std::int64_t cover = 0;
  const std::uint8_t* end = image.data + image.byte_count();
  for (const std::uint8_t* pixel = image.data; pixel < end; pixel += image.channels) {
    const std::int64_t alpha = pixel[image.channels - 1];
    light += (image.channels == 2 ? pixel[0] : luma(pixel)) * (premultiplied ? 255 : alpha);
    cover += alpha;
  }
  return light > kNearlyWhite * cover;
}

}  // namespace

ImageView flatten(const Canvas& image, Alpha rule, bool premultiplied) {
  const int colours = image.channels - 1;
  const bool black =
      rule == Alpha::black || (rule == Alpha::contrast && is_nearly_white(image, premultiplied));
  const int ground = black ? 0 : 255;
  std::uint8_t* out = image.data;
  const std::uint8_t* end = image.data + image.byte_count();
  for (const std::uint8_t* pixel = image.data; pixel < end; pixel += image.channels) {
    const int alpha = rule == Alpha::drop ? 255 : pixel[colours];
    for (int channel = 0; channel < colours; ++channel) {
      const int sum = pixel[channel] * (premultiplied ? 255 : alpha) + ground * (255 - alpha);
      *out++ = static_cast<std::uint8_t>(std::min((sum + 127) / 255, 255));
    }
  }
  return {image.data, image.height, image.width, colours};
}

}  // namespace flatout::inline image
