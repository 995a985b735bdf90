#include "image/format.h"

#include <array>
#include <utility>

#include "image/byte_order.h"

namespace flatout {
namespace {

using namespace std::string_view_literals;
using enum Format;

struct Signature {
  std::size_t offset;
  std::string_view text;
  Format format;
};

// DICOM comes first because its preamble may imitate TIFF.
constexpr auto kSignatures = std::to_array<Signature>({
    {128, "DICM", dicom},
    {0, "\xff\xd8\xff", jpeg},
    {0, "\x89PNG", png},
    {8, "WEBPVP8", webp},
    {0, "II*\0"sv, tiff},
    {0, "MM\0*"sv, tiff},
    {0, "II+\0"sv, tiff},
    {0, "MM\0+"sv, tiff},
    {0, "GIF87a", gif},
    {0, "GIF89a", gif},
    {4, "ftypavi", avif},
    {4, "ftyphe", heic},
    {4, "ftypmif1", heic},
    {0, "\xff\x0a", jpeg_xl},
    {4, "JXL \r\n", jpeg_xl},
    {4, "jP  ", jpeg_2000},
    {0, "P5\n", netpbm},
    {0, "P6\n", netpbm},
});

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Format>>({
    {"jpg", jpeg},   {"jpeg", jpeg},   {"jpe", jpeg},      {"jfif", jpeg},  {"png", png},
    {"bmp", bmp},    {"webp", webp},   {"tif", tiff},      {"tiff", tiff},  {"gif", gif},
    {"heic", heic},  {"heif", heic},   {"avif", avif},     {"dcm", dicom},  {"dicom", dicom},
    {"pbm", netpbm}, {"jxl", jpeg_xl}, {"jp2", jpeg_2000}, {"ppm", netpbm}, {"pgm", netpbm},
});

}  // namespace

Format format_of_content(Bytes bytes) {
  for (const Signature& signature : kSignatures) {
    if (has_text_at(bytes, signature.offset, signature.text)) return signature.format;
  }
  // "BM" alone could start a text; the high bytes of the header's size are always zero.
  return has_text_at(bytes, 0, "BM") && has_text_at(bytes, 15, "\0\0\0"sv) ? bmp : unknown;
}

Format format_of_extension(std::string_view extension) {
  for (const auto& [known, format] : kExtensions) {
    if (known == extension) return format;
  }
  return unknown;
}

std::string_view format_name(Format format) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"JPEG", "PNG", "BMP", "WebP", "TIFF", "GIF", "HEIC", "AVIF",
                                       "DICOM", "JPEG XL", "JPEG 2000", "Netpbm", "unknown"});
  return kNames.at(static_cast<std::size_t>(format));
}

}  // namespace flatout
