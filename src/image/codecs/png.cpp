#include <png.h>

#include <bit>
#include <cstring>
#include <new>
#include <string>

#include "image/codecs/codecs.h"
#include "image/codecs/png_text.h"

namespace flatout::inline image {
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

// Each of Adam7's passes is a small image of its own.
void read_interlaced(png_structp png, ImageSize size, std::uint8_t* row, Raster& raster) {
  for (int pass = 0; pass < PNG_INTERLACE_ADAM7_PASSES; ++pass) {
    const int count = PNG_PASS_COLS(size.width, pass);
    for (int y = PNG_PASS_START_ROW(pass); count > 0 && y < size.height;
         y += PNG_PASS_ROW_OFFSET(pass)) {
      png_read_row(png, row, nullptr);
      raster.put(row, y, PNG_PASS_START_COL(pass), count, PNG_PASS_COL_OFFSET(pass));
    }
  }
}

}  // namespace

Orientation decode_png(Bytes file, Raster& raster) {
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
  if (std::endian::native == std::endian::little) png_set_swap(png);
  png_read_update_info(png, reader.info);
  const int bands = png_get_channels(png, reader.info);
  RasterLayout layout{size, bands < 3 ? 1 : 3, bands, bands % 2 == 0 ? bands - 1 : -1};
  if (png_get_bit_depth(png, reader.info) == 16) {
    layout.type = SampleType::u16;
    layout.top = 65535;
  }
  raster.start(layout);
  std::uint8_t* row = raster.scratch(png_get_rowbytes(png, reader.info));
  if (png_get_interlace_type(png, reader.info) == PNG_INTERLACE_ADAM7) {
    read_interlaced(png, size, row, raster);
  } else {
    for (int y = 0; y < size.height; ++y) {
      png_read_row(png, row, nullptr);
      raster.put_row(row, y);
    }
  }
  return find_png_orientation(file);
}

}  // namespace flatout::inline image
