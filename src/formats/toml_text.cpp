#include "formats/toml_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/text_file.h"

namespace flatout::inline formats {

std::string read_toml_text(const std::filesystem::path& path) {
  constexpr std::size_t kLargestFile = 256 << 10;
  return as_utf8(read_text_file(path, kLargestFile));
}

toml::table parse_toml(const std::string& text, const std::string& source) {
  // Each dot of a key nests a table, and the parser recurses through those without a limit.
  constexpr std::ptrdiff_t kMostDots = 4096;
  if (std::ranges::count(text, '.') > kMostDots) {
    reject("{} has more than {} dots, which is the limit; check that it is the right file", source,
           kMostDots);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    reject(
        "{}, line {}: {}; write each setting as key = value, with text in straight quotes (single "
        "ones if it has backslashes)",
        source, error.source().begin.line, error.description());
  }
}

void check_version(const toml::table& table, std::int64_t known, const char* format,
                   const std::string& source) {
  const toml::node* version = table.get("version");
  if (version == nullptr || version->value<std::int64_t>() == known) return;
  if (!version->is_integer()) {
    reject("{}, line {}: version must be a whole number, such as {}", source,
           version->source().begin.line, known);
  }
  reject("{} has {} version {}, but this flatout reads version {}; upgrade flatout", source, format,
         version->value_or(std::int64_t{0}), known);
}

std::string dashed(std::string_view key) {
  std::string name(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

}  // namespace flatout::inline formats
