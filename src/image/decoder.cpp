#include "image/decoder.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "image/codecs/codecs.h"
#include "image/format.h"

namespace flatout::inline image {
namespace {

constexpr int kMostJpegReduction = 8;

Orientation decode_whole(Format format, Bytes file, Raster& raster) {
  switch (format) {
    case Format::png:
      return decode_png(file, raster);
    case Format::bmp:
      return decode_bmp(file, raster);
    case Format::webp:
      return decode_webp(file, raster);
    case Format::tiff:
      return decode_tiff(file, raster);
    case Format::gif:
      return decode_gif(file, raster);
    case Format::heic:
    case Format::avif:
      return decode_heif(file, raster);
    case Format::netpbm:
      return decode_netpbm(file, raster);
    case Format::unknown:
      throw BadImage(
          file.empty()
              ? "the file is empty"
              : "the content is not JPEG, PNG, BMP, WebP, TIFF, GIF, HEIC, AVIF or Netpbm");
    default:
      throw BadImage(unsupported_reason(format));
  }
}

Box relative_to(const Box& box, const Rect& rect) {
  return {box.top - rect.top, box.left - rect.left, box.height, box.width};
}

}  // namespace

void Decoder::open(Bytes file) {
  close();
  const Format format = format_of_content(file);
  reading_jpeg_ = format == Format::jpeg;
  if (reading_jpeg_) {
    jpeg_.open(file);
    size_ = jpeg_.orientation().turn(jpeg_.size());
    findings_ = {};
    return;
  }
  const Orientation orientation = decode_whole(format, file, raster_);
  pixels_ = orientation.make_upright(raster_.finish(), upright_);
  findings_ = raster_.findings();
  raster_bytes_ = raster_.bytes();
  size_ = orientation.turn(findings_.layout.size);
}

void Decoder::open(const ImageView& upright, bool ruled) {
  reading_jpeg_ = false;
  pixels_ = ruled ? upright : with_chosen_bands(upright);
  size_ = upright.size();
  raster_bytes_ = 0;
  findings_ = {};
}

void Decoder::close() {
  for (Buffer* buffer : {&stored_, &upright_, &chosen_}) buffer->trim(small_image_bytes());
  if (jpeg_claim_.is_held()) jpeg_.release();
  jpeg_claim_.release();
  raster_.release();
}

ImageView Decoder::with_chosen_bands(const ImageView& image) {
  if (raster_.rule().keeps_colours()) return image;
  const std::vector<int>& bands = raster_.rule().bands;
  if (const int last = std::ranges::max(bands); last > 3) refuse_band(last, image.channels);
  if (image.channels == 1) return image;
  const Canvas chosen = make_canvas(chosen_, image.size(), static_cast<int>(bands.size()));
  std::uint8_t* out = chosen.data;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      for (const int band : bands) *out++ = image.at(y, x)[band - 1];
    }
  }
  return chosen;
}

int Decoder::least_jpeg_reduction(double pixels) const {
  int reduction = 1;
  while (reduction < kMostJpegReduction && pixels * jpeg_.channels() / reduction / reduction >
                                               static_cast<double>(large_images_bytes())) {
    reduction *= 2;
  }
  return reduction;
}

bool Decoder::is_reduced() const {
  return reading_jpeg_ ? least_jpeg_reduction(static_cast<double>(size_.area())) > 1
                       : pixels_.size() != size_;
}

std::int64_t Decoder::most_bytes() const {
  if (!reading_jpeg_) return raster_bytes_;
  const int reduction = least_jpeg_reduction(static_cast<double>(size_.area()));
  return jpeg_bytes(size_.area() / reduction / reduction);
}

std::int64_t Decoder::jpeg_bytes(std::int64_t pixels) const {
  const int copies = jpeg_.orientation().is_upright() ? 1 : 2;
  return jpeg_.working_bytes() + copies * pixels * jpeg_.channels();
}

ImageView Decoder::whole() {
  return reading_jpeg_ ? jpeg_part(whole_box(size_), size_).pixels : pixels_;
}

ImagePart Decoder::part(const Box& box, ImageSize needed) {
  if (reading_jpeg_) return jpeg_part(box, needed);
  const double down = static_cast<double>(pixels_.height) / size_.height;
  const double across = static_cast<double>(pixels_.width) / size_.width;
  const Box held{box.top * down, box.left * across, box.height * down, box.width * across};
  const Rect rect = enclosing_rect(held, pixels_.size());
  return {pixels_.part(rect), relative_to(held, rect)};
}

ImagePart Decoder::jpeg_part(const Box& box, ImageSize needed) {
  const int least = least_jpeg_reduction(box.height * box.width);
  int reduction = kMostJpegReduction;
  while (reduction > least &&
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
  jpeg_claim_.take(jpeg_bytes(rect.size().area()));
  return {
      with_chosen_bands(orientation.make_upright(jpeg_.read(rect, reduction, stored_), upright_)),
      orientation.to_upright(relative_to(reduced, rect), rect.size())};
}

}  // namespace flatout::inline image
