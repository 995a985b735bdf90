#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "image/buffer.h"

namespace flatout {

// Those up to `gif` can be decoded; the others are known only so that they can be named.
enum class Format : std::uint8_t {
  jpeg,
  png,
  bmp,
  webp,
  tiff,
  gif,
  heic,
  avif,
  dicom,
  jpeg_xl,
  jpeg_2000,
  netpbm,
  unknown,
};

// How many leading bytes tell the formats apart.
constexpr std::size_t kSignatureBytes = 132;

Format format_of_content(Bytes bytes);
// `extension` is in lower case, without its dot.
Format format_of_extension(std::string_view extension);
std::string_view format_name(Format format);

constexpr bool is_decodable(Format format) { return format <= Format::gif; }

}  // namespace flatout
