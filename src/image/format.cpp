#include "image/format.h"

#include <array>
#include <utility>

#include "image/byte_order.h"

namespace flatout::inline image {
namespace {

using namespace std::string_view_literals;
using enum Format;

struct Signature {
  std::size_t offset;
  std::string_view text;
  Format format;
};

// DICOM and Canon's RAW come first, because they may start as TIFF does.
constexpr auto kSignatures = std::to_array<Signature>({
    {128, "DICM", dicom},        {0, "II*\0\x10\0\0\0CR"sv, camera_raw},
    {0, "\xff\xd8\xff", jpeg},   {0, "\x89PNG", png},
    {8, "WEBPVP8", webp},        {0, "II*\0"sv, tiff},
    {0, "MM\0*"sv, tiff},        {0, "II+\0"sv, tiff},
    {0, "MM\0+"sv, tiff},        {0, "GIF87a", gif},
    {0, "GIF89a", gif},          {4, "ftypavi", avif},
    {4, "ftyphe", heic},         {4, "ftypmif1", heic},
    {0, "\xff\x0a", jpeg_xl},    {4, "JXL \r\n", jpeg_xl},
    {4, "jP  ", jpeg_2000},      {4, "ftypmsf1", heic},
    {4, "ftypcrx ", camera_raw}, {0, "FUJIFILMCCD-RAW", camera_raw},
    {0, "8BPS\0"sv, photoshop},  {0, "v/1\x01", open_exr},
    {0, "SIMPLE  =", fits},
});

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Format>>({
    {"jpg", jpeg},       {"jpeg", jpeg},      {"jpe", jpeg},       {"jfif", jpeg},
    {"png", png},        {"bmp", bmp},        {"webp", webp},      {"tif", tiff},
    {"tiff", tiff},      {"gif", gif},        {"heic", heic},      {"heif", heic},
    {"hif", heic},       {"avif", avif},      {"pbm", netpbm},     {"pgm", netpbm},
    {"ppm", netpbm},     {"pnm", netpbm},     {"pam", netpbm},     {"pfm", netpbm},
    {"dcm", dicom},      {"dicom", dicom},    {"jxl", jpeg_xl},    {"jp2", jpeg_2000},
    {"j2k", jpeg_2000},  {"dng", camera_raw}, {"cr2", camera_raw}, {"cr3", camera_raw},
    {"nef", camera_raw}, {"nrw", camera_raw}, {"arw", camera_raw}, {"raf", camera_raw},
    {"orf", camera_raw}, {"rw2", camera_raw}, {"pef", camera_raw}, {"srw", camera_raw},
    {"psd", photoshop},  {"exr", open_exr},   {"fits", fits},      {"nii", nifti},
    {"mp4", video},      {"m4v", video},      {"mov", video},      {"avi", video},
    {"mkv", video},      {"webm", video},
});

// Two letters alone could start a text, so a size, a comment or a keyword has to follow.
bool starts_as_netpbm(std::string_view text) {
  if (text.size() < 4 || text[0] != 'P' || "1234567fF"sv.find(text[1]) == std::string_view::npos) {
    return false;
  }
  const std::size_t next = text.find_first_not_of(" \t\r\n", 2);
  if (next == 2 || next == std::string_view::npos) return false;
  return text[next] == '#' || (text[next] >= '0' && text[next] <= '9') ||
         text.substr(next).starts_with("WIDTH");
}

}  // namespace

Format format_of_content(Bytes bytes) {
  for (const Signature& signature : kSignatures) {
    if (has_text_at(bytes, signature.offset, signature.text)) return signature.format;
  }
  if (starts_as_netpbm(as_text(bytes))) return netpbm;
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
  constexpr auto kNames = std::to_array<std::string_view>(
      {"JPEG", "PNG", "BMP", "WebP", "TIFF", "GIF", "HEIC", "AVIF", "Netpbm", "DICOM", "JPEG XL",
       "JPEG 2000", "RAW", "Photoshop", "OpenEXR", "FITS", "NIfTI", "video", "unknown"});
  return kNames.at(static_cast<std::size_t>(format));
}

std::string unsupported_reason(Format format) {
  return std::string(format_name(format)) + " is not supported; convert it to PNG, TIFF or JPEG";
}

}  // namespace flatout::inline image
