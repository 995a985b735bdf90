#include "image/decoder.h"

#include <fmt/core.h>

#include "base/arithmetic.h"
#include "image/codecs/codecs.h"
#include "image/format.h"

namespace flatout {
namespace {

StoredImage decode_whole(Format format, Bytes file, Buffer& buffer) {
  switch (format) {
    case Format::png:
      return decode_png(file, buffer);
    case Format::bmp:
      return decode_bmp(file, buffer);
    case Format::webp:
      return decode_webp(file, buffer);
    case Format::tiff:
      return decode_tiff(file, buffer);
    case Format::gif:
      return decode_gif(file, buffer);
    case Format::unknown:
      throw BadImage(file.empty() ? "the file is empty"
                                  : "the content is not JPEG, PNG, BMP, WebP, TIFF or GIF");
    default:
      throw BadImage(
          fmt::format("{} is not supported; convert it to JPEG or PNG", format_name(format)));
  }
}

Box relative_to(const Box& box, const Rect& rect) {
  return {box.top - rect.top, box.left - rect.left, box.height, box.width};
}

}  // namespace

void Decoder::open(Bytes file) {
  const Format format = format_of_content(file);
  if (format == Format::jpeg) {
    reading_jpeg_ = true;
    jpeg_.open(file);
    return;
  }
  const StoredImage stored = decode_whole(format, file, stored_);
  open(stored.orientation.make_upright(stored.pixels, upright_));
}

void Decoder::open(const ImageView& upright) {
  reading_jpeg_ = false;
  pixels_ = upright;
}

ImageSize Decoder::size() const {
  return reading_jpeg_ ? jpeg_.orientation().turn(jpeg_.size()) : pixels_.size();
}

ImageView Decoder::whole() {
  return reading_jpeg_ ? part(whole_box(size()), size()).pixels : pixels_;
}

ImagePart Decoder::part(const Box& box, ImageSize needed) {
  if (!reading_jpeg_) {
    const Rect rect = enclosing_rect(box, pixels_.size());
    return {pixels_.part(rect), relative_to(box, rect)};
  }
  int reduction = 8;
  while (reduction > 1 &&
         (box.height / reduction < needed.height || box.width / reduction < needed.width)) {
    reduction /= 2;
  }
  const Orientation orientation = jpeg_.orientation();
  const ImageSize full = jpeg_.size();
  const Box stored = orientation.to_stored(box, full);
  const Box reduced{stored.top / reduction, stored.left / reduction, stored.height / reduction,
                    stored.width / reduction};
  const Rect rect = enclosing_rect(reduced, {static_cast<int>(divide_up(full.height, reduction)),
                                             static_cast<int>(divide_up(full.width, reduction))});
  return {orientation.make_upright(jpeg_.read(rect, reduction, stored_), upright_),
          orientation.to_upright(relative_to(reduced, rect), rect.size())};
}

}  // namespace flatout
