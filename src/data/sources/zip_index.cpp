#include "data/sources/zip_index.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "image/byte_order.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

constexpr std::int64_t kEndBytes = 22;
constexpr std::int64_t kLocatorBytes = 20;
constexpr std::int64_t kEntryBytes = 46;
constexpr std::int64_t kLongestComment = 65535;
constexpr std::int64_t kSeeZip64 = 0xffffffff;
// Deflate cannot compress by more than this.
constexpr std::int64_t kBestDeflateRatio = 1032;

void require_intact(bool holds, const char* otherwise = "its list of members is damaged") {
  if (!holds) throw BadImage(otherwise);
}

// The top bits are dropped, so that sums cannot overflow.
std::int64_t wide_number(Bytes bytes, std::size_t offset) {
  return std::int64_t{little_endian(bytes, offset + 4, 4) & 0xfffffU} << 32U |
         little_endian(bytes, offset, 4);
}

struct Directory {
  std::int64_t offset;
  std::int64_t size;
};

Directory find_directory(const InputFile& file) {
  Buffer buffer;
  const std::int64_t length = std::min(file.size(), kLocatorBytes + kEndBytes + kLongestComment);
  const Bytes tail = file.read(file.size() - length, length, buffer);
  const std::size_t end =
      length < kEndBytes ? std::string::npos : as_text(tail).rfind("PK\5\6", length - kEndBytes);
  require_intact(end != std::string::npos, "its end is missing, as after a broken download");
  require_intact(little_endian(tail, end + 4, 2) == 0 || little_endian(tail, end + 4, 2) == 0xffff,
                 "it is one piece of a split zip");
  if (end < kLocatorBytes || !has_text_at(tail, end - kLocatorBytes, "PK\6\7")) {
    return {little_endian(tail, end + 16, 4), little_endian(tail, end + 12, 4)};
  }
  const Bytes record = file.read(wide_number(tail, end - kLocatorBytes + 8), 56, buffer);
  require_intact(has_text_at(record, 0, "PK\6\6"));
  return {wide_number(record, 48), wide_number(record, 40)};
}

void apply_extra_fields(Bytes fields, ArchiveMember& member) {
  constexpr std::uint32_t kZip64 = 0x0001;
  constexpr std::uint32_t kUnicodeName = 0x7075;
  while (fields.size() >= 4 && little_endian(fields, 2, 2) <= fields.size() - 4) {
    const std::uint32_t kind = little_endian(fields, 0, 2);
    Bytes field = fields.subspan(4, little_endian(fields, 2, 2));
    fields = fields.subspan(4 + field.size());
    if (kind == kUnicodeName && field.size() > 5) member.name = as_text(field.subspan(5));
    if (kind != kZip64) continue;
    for (std::int64_t* number : {&member.size, &member.stored_size, &member.offset}) {
      if (*number != kSeeZip64) continue;
      require_intact(field.size() >= 8);
      *number = wide_number(field, 0);
      field = field.subspan(8);
    }
  }
}

// Some Windows programs write backslashes.
std::string normal_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  if (!name.starts_with('/') && name.find("./") == std::string::npos &&
      name.find("//") == std::string::npos)
    return name;
  name = (std::filesystem::path("/") / name).lexically_normal();
  return name.erase(0, name.find_first_not_of('/'));
}

void add_entry(Bytes entry, Bytes name, Bytes extra, std::int64_t file_size, ArchiveIndex& index) {
  const std::uint32_t method = little_endian(entry, 10, 2);
  ArchiveMember member{.name = std::string(as_text(name)),
                       .offset = little_endian(entry, 42, 4),
                       .size = little_endian(entry, 24, 4),
                       .stored_size = little_endian(entry, 20, 4),
                       .crc = little_endian(entry, 16, 4),
                       .coding = method == 0 ? ArchiveMember::Coding::zip_stored
                                             : ArchiveMember::Coding::zip_deflated};
  apply_extra_fields(extra, member);
  member.name = normal_name(std::move(member.name));
  if (member.name.empty()) return;
  require_intact((little_endian(entry, 8, 2) & 1U) == 0, "it has a password");
  if (method != 0 && method != 8 && member.size > 0) {
    throw BadImage(fmt::format(
        "it is compressed by method {}, and only Deflate can be read in place", method));
  }
  require_intact(member.offset + member.stored_size <= file_size &&
                 member.size <= member.stored_size * (method == 0 ? 1 : kBestDeflateRatio));
  if (S_ISLNK(little_endian(entry, 40, 2))) {
    index.lost.push_back({member.name, "link in a zip; unpack it to follow links"});
  } else {
    index.members.push_back(std::move(member));
  }
}

}  // namespace

ArchiveIndex index_zip(const InputFile& file) {
  const Directory directory = find_directory(file);
  require_intact(directory.offset + directory.size <= file.size());
  Buffer buffer;
  ArchiveIndex index;
  // The stated number of entries is not used, because some programs let it wrap at 65,536.
  for (Bytes rest = file.read(directory.offset, directory.size, buffer); !rest.empty();) {
    require_intact(rest.size() >= kEntryBytes && has_text_at(rest, 0, "PK\1\2"));
    const std::size_t name = little_endian(rest, 28, 2);
    const std::size_t extra = little_endian(rest, 30, 2);
    const std::size_t whole = kEntryBytes + name + extra + little_endian(rest, 32, 2);
    require_intact(whole <= rest.size());
    add_entry(rest, rest.subspan(kEntryBytes, name), rest.subspan(kEntryBytes + name, extra),
              file.size(), index);
    rest = rest.subspan(whole);
  }
  return index;
}

}  // namespace flatout::inline data
