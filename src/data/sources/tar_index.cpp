#include "data/sources/tar_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <numeric>

#include "base/arithmetic.h"
#include "data/sources/names.h"
#include "image/byte_order.h"
#include "image/image.h"

namespace flatout {
namespace {

constexpr std::int64_t kBlockBytes = 512;
constexpr std::int64_t kLargestExtension = 1'000'000;

std::string_view up_to_zero(Bytes field) {
  const std::string_view text = as_text(field);
  return text.substr(0, text.find('\0'));
}

// -1 unless it is a number.
std::int64_t number_in(std::string_view digits, int base) {
  std::int64_t value = -1;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, value, base).ptr == end ? value : -1;
}

std::int64_t octal_in(Bytes field) { return number_in(trimmed(up_to_zero(field)), 8); }

bool is_valid_header(Bytes header) {
  // The sum counts its own field as spaces.
  const Bytes own = header.subspan(148, 8);
  return octal_in(own) == std::accumulate(header.begin(), header.end(), 0) -
                              std::accumulate(own.begin(), own.end(), 0) + 8 * ' ';
}

// What an extension header says of the member that follows it.
struct Overrides {
  std::string name;
  std::string link;
  std::string sparse_name;
  bool is_sparse = false;
};

// Each record is "<its length> <key>=<value>\n".
void read_pax_records(std::string_view records, Overrides& overrides) {
  while (!records.empty()) {
    const std::size_t space = records.find(' ');
    const std::int64_t length = number_in(records.substr(0, space), 10);
    if (space == std::string_view::npos || length < static_cast<std::int64_t>(space) + 2 ||
        length > std::ssize(records)) {
      throw BadImage("a pax header is invalid");
    }
    const std::string_view record = records.substr(space + 1, length - space - 2);
    if (record.starts_with("path=")) overrides.name = record.substr(5);
    if (record.starts_with("linkpath=")) overrides.link = record.substr(9);
    if (record.starts_with("GNU.sparse.")) overrides.is_sparse = true;
    if (record.starts_with("GNU.sparse.name=")) overrides.sparse_name = record.substr(16);
    records.remove_prefix(length);
  }
}

std::string name_in(Bytes header) {
  using namespace std::string_view_literals;
  const std::string name(up_to_zero(header.first(100)));
  const std::string prefix(up_to_zero(header.subspan(345, 155)));
  return has_text_at(header, 257, "ustar\0"sv) && !prefix.empty() ? prefix + '/' + name : name;
}

std::string normal(const std::filesystem::path& name) {
  return name.lexically_normal().relative_path();
}

struct Link {
  std::string name;
  std::string target;
};

void resolve_links(const std::vector<Link>& links, TarIndex& index) {
  if (links.empty()) return;
  std::map<std::string, TarMember> by_name;
  for (const TarMember& file : index.files) by_name[file.name] = file;
  for (const Link& link : links) {
    if (const auto target = by_name.find(link.target); target != by_name.end()) {
      index.files.push_back({link.name, target->second.offset, target->second.size});
    } else {
      index.unresolved_links.push_back(link.name);
    }
  }
}

}  // namespace

std::vector<SkippedFile> TarIndex::lost() const {
  std::vector<SkippedFile> lost;
  if (!damage.empty()) lost.push_back({"", "the rest of a shard: " + damage});
  for (const std::string& link : unresolved_links) lost.push_back({link, "dead link"});
  for (const std::string& name : sparse_files)
    lost.push_back({name, "sparse member; make the archive without --sparse"});
  return lost;
}

TarIndex index_tar(const InputFile& archive, bool until_label) {
  TarIndex index;
  std::vector<Link> links;
  Overrides overrides;
  Buffer buffer;
  std::int64_t at = 0;
  try {
    while (at < archive.size()) {
      const Bytes header = archive.read(at, kBlockBytes, buffer);
      std::int64_t content = at + kBlockBytes;
      // Zeros end an archive, but another may have been appended.
      if (std::ranges::count(header, 0) == kBlockBytes) {
        at = content;
        continue;
      }
      const std::int64_t size = octal_in(header.subspan(124, 12));
      if (!is_valid_header(header) || size < 0) throw BadImage("a header is invalid");
      if (size > archive.size() - content) throw BadImage("the file is cut off");
      const char type = static_cast<char>(header[156]);
      if (type == 'L' || type == 'K' || type == 'x') {
        if (size > kLargestExtension) throw BadImage("an extension header is over 1 MB");
        const Bytes extension = archive.read(content, size, buffer);
        if (type == 'x') read_pax_records(as_text(extension), overrides);
        if (type != 'x') (type == 'L' ? overrides.name : overrides.link) = up_to_zero(extension);
      } else {
        if (overrides.name.empty()) overrides.name = name_in(header);
        if (overrides.link.empty()) overrides.link = up_to_zero(header.subspan(157, 100));
        const std::filesystem::path name = normal(overrides.name);
        if (type == 'S' || overrides.is_sparse) {
          index.sparse_files.push_back(
              overrides.sparse_name.empty() ? name.native() : normal(overrides.sparse_name));
          // A long map of the holes goes on in blocks that the size does not count.
          for (bool more = type == 'S' && header[482] != 0; more; content += kBlockBytes) {
            more = archive.read(content, kBlockBytes, buffer)[504] != 0;
          }
        } else if (type == '0' || type == '\0' || type == '7') {
          index.files.push_back({name, content, size});
          if (until_label && extension_of(name.native()) == "cls") return index;
        }
        if (type == '1') links.push_back({name, normal(overrides.link)});
        if (type == '2') links.push_back({name, normal(name.parent_path() / overrides.link)});
        overrides = {};
      }
      at = content + round_up(size, kBlockBytes);
    }
  } catch (const BadImage& fault) {
    index.damage = fmt::format("{} at byte {}", fault.what(), at);
  }
  resolve_links(links, index);
  return index;
}

}  // namespace flatout
