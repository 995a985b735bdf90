#include <png.h>

#include <cstring>
#include <new>
#include <string>

#include "image/byte_order.h"
#include "image/codecs/codecs.h"

namespace flatout {
namespace {

[[noreturn]] void throw_error(png_structp /*png*/, const char* message) {
  throw BadImage(std::string("damaged PNG: ") + message);
}

void read_bytes(png_structp png, png_bytep out, std::size_t count) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (count > rest.size()) refuse_cut_off();
  std::memcpy(out, rest.data(), count);
  rest = rest.subspan(count);
}

struct PngReader {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error,
                                           [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

// The chunk may follow the pixels, where libpng would insist on the rest of the file being whole.
Orientation find_orientation(Bytes file) {
  constexpr std::size_t kFraming = 12;
  for (std::size_t at = 8; at + kFraming <= file.size();) {
    const std::size_t length = big_endian(file, at, 4);
    if (at + kFraming + length > file.size()) break;
    if (has_text_at(file, at + 4, "eXIf")) {
      return Orientation::from_exif(file.subspan(at + 8, length));
    }
    at += kFraming + length;
  }
  return {};
}

}  // namespace

StoredImage decode_png(Bytes file, Buffer& buffer) {
  const PngReader reader;
  png_structp png = reader.png;
  if (reader.info == nullptr) throw std::bad_alloc();
  Bytes rest = file;
  png_set_read_fn(png, &rest, read_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  // Texts and colour profiles would only be unpacked and dropped.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, reader.info);
  const ImageSize size =
      checked_size(png_get_image_height(png, reader.info), png_get_image_width(png, reader.info));
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  const Canvas image = make_canvas(buffer, size, png_get_channels(png, reader.info));
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < size.height; ++y) png_read_row(png, image.row(y), nullptr);
  }
  return {image, find_orientation(file)};
}

}  // namespace flatout
