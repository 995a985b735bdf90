#include "image/codecs/png_writer.h"

#include <arpa/inet.h>
#include <png.h>
#include <zlib.h>

#include "base/error.h"

namespace flatout::inline image {

std::string encode_png(const ImageView& image) {
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.width),
                   .height = static_cast<png_uint_32>(image.height),
                   .format = image.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&header, file.data(), &size, 0, image.data,
                                static_cast<png_int_32>(image.stride), nullptr) == 0) {
    fail("cannot encode a PNG: {}", static_cast<const char*>(header.message));
  }
  file.resize(size);
  return file;
}

std::string with_chunk(std::string png, std::string_view type_and_data) {
  constexpr std::size_t kEndOfHeaderChunk = 33;
  constexpr std::size_t kChunkTypeBytes = 4;
  const auto big_endian = [](std::uint32_t number) {
    number = htonl(number);
    return std::string(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto* chunk = reinterpret_cast<const Bytef*>(type_and_data.data());
  return png.insert(kEndOfHeaderChunk, big_endian(type_and_data.size() - kChunkTypeBytes) +
                                           std::string(type_and_data) +
                                           big_endian(crc32(0, chunk, type_and_data.size())));
}

}  // namespace flatout::inline image
