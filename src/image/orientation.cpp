#include "image/orientation.h"

#include <optional>

#include "image/byte_order.h"

namespace flatout::inline image {
namespace {

Box transposed(const Box& box) { return {box.left, box.top, box.width, box.height}; }

Box mirrored(Box box, ImageSize size, const Orientation& orientation) {
  if (orientation.mirror_x) box.left = size.width - box.left - box.width;
  if (orientation.mirror_y) box.top = size.height - box.top - box.height;
  return box;
}

std::optional<unsigned> tag_in_exif(Bytes exif) {
  constexpr std::size_t kEntryBytes = 12;
  constexpr unsigned kOrientationTag = 0x112;
  constexpr unsigned kLongType = 4;
  if (exif.size() >= 6 && has_text_at(exif, 0, "Exif")) exif = exif.subspan(6);
  const bool little = has_text_at(exif, 0, "II");
  if (exif.size() < 8 || (!little && !has_text_at(exif, 0, "MM"))) return {};
  const auto number = little ? little_endian : big_endian;
  const std::size_t directory = number(exif, 4, 4);
  if (directory + 2 > exif.size()) return {};
  std::size_t entry = directory + 2;
  for (unsigned left = number(exif, directory, 2); left > 0 && entry + kEntryBytes <= exif.size();
       --left, entry += kEntryBytes) {
    if (number(exif, entry, 2) != kOrientationTag) continue;
    return number(exif, entry + 8, number(exif, entry + 2, 2) == kLongType ? 4 : 2);
  }
  return {};
}

// The property is written as an attribute or as an element.
unsigned tag_in_xmp(std::string_view xmp) {
  constexpr std::string_view kProperty = "tiff:Orientation";
  const std::size_t name = xmp.find(kProperty);
  if (name == std::string_view::npos) return 0;
  const std::size_t value = xmp.find_first_not_of("=\"'> \t\r\n", name + kProperty.size());
  return value == std::string_view::npos ? 0 : static_cast<unsigned>(xmp[value] - '0');
}

}  // namespace

Orientation Orientation::from_tag(unsigned value) {
  if (value > 8) return {};
  return {.mirror_x = value == 2 || value == 3 || value == 7 || value == 8,
          .mirror_y = value == 3 || value == 4 || value == 6 || value == 7,
          .transpose = value >= 5};
}

Orientation Orientation::from_metadata(Bytes exif, Bytes xmp) {
  const std::optional<unsigned> tag = tag_in_exif(exif);
  return from_tag(tag ? *tag : tag_in_xmp(as_text(xmp)));
}

ImageSize Orientation::turn(ImageSize size) const {
  return transpose ? ImageSize{size.width, size.height} : size;
}

Box Orientation::to_stored(Box upright, ImageSize stored_size) const {
  return mirrored(transpose ? transposed(upright) : upright, stored_size, *this);
}

Box Orientation::to_upright(Box stored, ImageSize stored_size) const {
  stored = mirrored(stored, stored_size, *this);
  return transpose ? transposed(stored) : stored;
}

ImageView Orientation::make_upright(const ImageView& stored, Buffer& buffer) const {
  if (is_upright()) return stored;
  const int channels = stored.channels;
  const Canvas upright = make_canvas(buffer, turn(stored.size()), channels);
  const std::uint8_t* corner =
      stored.at(mirror_y ? stored.height - 1 : 0, mirror_x ? stored.width - 1 : 0);
  const std::ptrdiff_t along_x = mirror_x ? -channels : channels;
  const std::ptrdiff_t along_y = mirror_y ? -stored.stride : stored.stride;
  const std::ptrdiff_t across = transpose ? along_y : along_x;
  const std::ptrdiff_t down = transpose ? along_x : along_y;
  std::uint8_t* out = upright.data;
  for (int y = 0; y < upright.height; ++y) {
    for (int x = 0; x < upright.width; ++x) {
      const std::uint8_t* in = corner + y * down + x * across;
      *out++ = in[0];
      if (channels == 1) continue;
      *out++ = in[1];
      *out++ = in[2];
    }
  }
  return upright;
}

}  // namespace flatout::inline image
