#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "image/buffer.h"

namespace flatout::inline image {

// Those up to `netpbm` can be decoded as images. The others before `video` are known only so that
// they can be named.
enum class Format : std::uint8_t {
  jpeg,
  png,
  bmp,
  webp,
  tiff,
  gif,
  heic,
  avif,
  netpbm,
  dicom,
  jpeg_xl,
  jpeg_2000,
  camera_raw,
  photoshop,
  open_exr,
  fits,
  nifti,
  video,
  unknown,
};

// How many leading bytes tell the formats apart.
constexpr std::size_t kSignatureBytes = 132;

Format format_of_content(Bytes bytes);
// `extension` is in lower case, without its dot.
Format format_of_extension(std::string_view extension);
std::string_view format_name(Format format);
// Why a file of a format that cannot be decoded is skipped.
std::string unsupported_reason(Format format);

constexpr bool is_decodable(Format format) { return format <= Format::netpbm; }
constexpr bool is_unsupported(Format format) {
  return !is_decodable(format) && format < Format::video;
}

}  // namespace flatout::inline image
