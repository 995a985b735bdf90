#include "image/codecs/png_text.h"

#include <zlib.h>

#include <charconv>
#include <optional>
#include <string>

#include "image/byte_order.h"

namespace flatout::inline image {
namespace {

// Only so much of a packed text is looked at.
constexpr std::size_t kMostTextBytes = 1'000'000;

// What follows the first `count` times that `end` occurs.
std::string_view after(std::string_view text, char end, int count) {
  for (; count > 0; --count) {
    const std::size_t at = text.find(end);
    text = at == std::string_view::npos ? "" : text.substr(at + 1);
  }
  return text;
}

std::string inflated(std::string_view packed) {
  std::string text(kMostTextBytes, '\0');
  uLongf size = text.size();
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                as_bytes(packed).data(), packed.size());
  text.resize(status == Z_OK || status == Z_BUF_ERROR ? size : 0);
  return text;
}

// `rest` follows the chunk's keyword.
std::string text_of(std::string_view type, std::string_view rest) {
  if (type == "tEXt") return std::string(rest);
  if (rest.size() < 2) return {};
  if (type == "zTXt") return inflated(rest.substr(1));
  const std::string_view text = after(rest.substr(2), '\0', 2);
  return rest[0] != 0 ? inflated(text) : std::string(text);
}

// ImageMagick's form: an empty line, a name, a length, and lines of hexadecimal digits.
std::string from_raw_profile(std::string_view text) {
  std::string bytes;
  text = after(text, '\n', 3);
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    std::uint8_t byte = 0;
    if (std::from_chars(&text[at], text.data() + at + 2, byte, 16).ec != std::errc()) continue;
    bytes.push_back(static_cast<char>(byte));
    ++at;
  }
  return bytes;
}

}  // namespace

// libpng would insist on the whole file being sound before it showed chunks after the pixels.
Orientation find_png_orientation(Bytes file) {
  constexpr std::size_t kFraming = 12;
  std::optional<std::string> exif;
  std::optional<std::string> xmp;
  for (std::size_t at = 8; at + kFraming <= file.size();) {
    const std::size_t length = big_endian(file, at, 4);
    if (at + kFraming + length > file.size()) break;
    const std::string_view type = as_text(file.subspan(at + 4, 4));
    const std::string_view content = as_text(file.subspan(at + 8, length));
    at += kFraming + length;
    if (type == "eXIf") exif = content;
    if (type != "tEXt" && type != "zTXt" && type != "iTXt") continue;
    const std::string_view keyword = content.substr(0, content.find('\0'));
    const auto text = [&] { return text_of(type, after(content, '\0', 1)); };
    if (!exif && (keyword == "Raw profile type exif" || keyword == "Raw profile type APP1")) {
      exif = from_raw_profile(text());
    } else if (!xmp && keyword == "Raw profile type xmp") {
      xmp = from_raw_profile(text());
    } else if (!xmp && keyword == "XML:com.adobe.xmp") {
      xmp = text();
    }
  }
  return Orientation::from_metadata(as_bytes(exif.value_or("")), as_bytes(xmp.value_or("")));
}

}  // namespace flatout::inline image
