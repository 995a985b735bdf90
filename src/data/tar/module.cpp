#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "data/sources/tar_module.h"

namespace flatout::inline data {
namespace {

TarHeader header_of(archive_entry* entry, std::int64_t offset) {
  const auto text = [](const char* bytes) { return std::string(bytes != nullptr ? bytes : ""); };
  TarHeader header{.name = text(archive_entry_pathname(entry)),
                   .offset = offset,
                   .size = archive_entry_size(entry)};
  if (const char* target = archive_entry_hardlink(entry)) {
    header.kind = TarHeader::Kind::hard_link;
    header.link = target;
  } else if (archive_entry_filetype(entry) == AE_IFLNK) {
    header.kind = TarHeader::Kind::symbolic_link;
    header.link = text(archive_entry_symlink(entry));
  } else if (archive_entry_filetype(entry) == AE_IFREG) {
    header.kind = archive_entry_sparse_count(entry) > 0 ? TarHeader::Kind::sparse_file
                                                        : TarHeader::Kind::file;
  }
  return header;
}

}  // namespace

extern "C" ListTar flatout_tar;

void flatout_tar(int descriptor, std::int64_t file_size,
                 const std::function<bool(const TarHeader&)>& take, std::string& damage) {
  // Reading a header's worth at a time lets it seek over all the content.
  constexpr std::size_t kReadBytes = 512;
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_empty(reader.get());
  // Names stay the bytes that they are, whatever the locale, and "._" files stay members.
  archive_read_set_options(reader.get(),
                           "tar:read_concatenated_archives,tar:compat-2x,tar:!mac-ext");
  lseek(descriptor, 0, SEEK_SET);

  int status = archive_read_open_fd(reader.get(), descriptor, kReadBytes);
  archive_entry* entry = nullptr;
  const auto is_good = [&] { return status == ARCHIVE_OK || status == ARCHIVE_WARN; };
  bool cut_off = false;
  while (is_good()) {
    status = archive_read_next_header(reader.get(), &entry);
    if (!is_good()) break;
    const TarHeader header = header_of(entry, archive_filter_bytes(reader.get(), 0));
    cut_off = header.kind == TarHeader::Kind::file && header.size > file_size - header.offset;
    if (cut_off) break;
    if (!take(header)) return;
  }
  if (status == ARCHIVE_EOF) return;
  const std::int64_t at = archive_read_header_position(reader.get());
  cut_off = cut_off || file_size - at < static_cast<std::int64_t>(kReadBytes);
  const char* cause = archive_error_string(reader.get());
  damage =
      fmt::format("{} at byte {}", cut_off || cause == nullptr ? "the file is cut off" : cause, at);
}

}  // namespace flatout::inline data
