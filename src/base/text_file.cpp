#include "base/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "flatout/text.h"

namespace flatout::inline base {
namespace {

std::optional<std::string> convert(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  std::string result(3 * text.size(), '\0');
  char* in = text.data();
  char* out = result.data();
  std::size_t in_left = text.size();
  std::size_t out_left = result.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return {};
  result.resize(result.size() - out_left);
  return result;
}

// Without a mark, the zero half of a leading ASCII character gives UTF-16 away.
const char* wide_encoding(std::string_view text) {
  if (text.size() < 2) return nullptr;
  if (text.starts_with("\xff\xfe") || text[1] == '\0') return "UTF-16LE";
  if (text.starts_with("\xfe\xff") || text[0] == '\0') return "UTF-16BE";
  return nullptr;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes) {
  return decode_text(read_file(path, max_bytes), path);
}

std::string decode_text(std::string bytes, const std::string& name) {
  std::optional<std::string> text = std::move(bytes);
  if (const char* encoding = wide_encoding(*text)) text = convert(std::move(*text), encoding);
  if (!text || text->find('\0') != std::string::npos) {
    reject("{} is not text in UTF-8 or UTF-16; save it as UTF-8", name);
  }
  if (text->starts_with("\xef\xbb\xbf")) text->erase(0, 3);
  const auto is_line_end = [](char first, char second) { return first == '\r' && second == '\n'; };
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text->size(); ++at) {
    const char letter = (*text)[at];
    if (!is_line_end(letter, (*text)[at + 1])) (*text)[kept++] = letter == '\r' ? '\n' : letter;
  }
  text->resize(kept);
  return std::move(*text);
}

std::string as_utf8(std::string_view text) {
  std::string kept(text);
  const bool ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  if (ascii || valid_utf8(text) == text) return kept;
  return convert(kept, "CP1252").value_or(kept);
}

}  // namespace flatout::inline base
