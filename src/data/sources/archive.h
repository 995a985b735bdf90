#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/ignored_files.h"
#include "data/sources/folder_scan.h"
#include "data/sources/input_file.h"

namespace flatout::inline data {

struct ArchiveMember {
  enum class Coding : std::uint8_t { tar, zip_stored, zip_deflated };

  std::string name;         // ends in a slash for a folder
  std::int64_t offset = 0;  // in a zip, that of the header before its content
  std::int64_t size = 0;
  std::int64_t stored_size = 0;
  std::uint32_t crc = 0;
  Coding coding = Coding::tar;
  std::int64_t order = 0;  // in a tar file
};

struct ArchiveIndex {
  std::vector<ArchiveMember> members;
  std::vector<SkippedFile> lost;
};

// A zip or tar file whose members are read in place, by any thread. Faults throw BadImage.
class Archive {
 public:
  // Goes by `path`, and is opened at `local_path`.
  Archive(const std::string& path, const std::string& local_path,
          const std::function<ArchiveIndex(const InputFile&)>& make_index);

  // Ends in a slash, so that the members' names can follow.
  const std::string& path() const { return path_; }
  bool is_tar() const {
    return !index_.members.empty() && index_.members[0].coding == ArchiveMember::Coding::tar;
  }
  // Null if there is no such file.
  const ArchiveMember* find(std::string_view name) const;
  bool has_folder(std::string_view name_with_slash) const;
  // What `scan_folders` would give for that folder of the unpacked archive.
  std::vector<ScannedFolder> scan(std::string_view folder, IgnoredFiles& ignored) const;

  Bytes read(const ArchiveMember& member, Buffer& buffer) const;
  // At most `count` bytes, unchecked.
  Bytes read_start(const ArchiveMember& member, std::int64_t count, Buffer& buffer) const;
  // Hands over a member of any size, piece by piece.
  void stream(const ArchiveMember& member, const std::function<void(Bytes)>& take) const;
  std::uint64_t sketch(const ArchiveMember& member, Buffer& buffer) const;

 private:
  std::int64_t content_offset(const ArchiveMember& member) const;
  void stream_start(const ArchiveMember& member, std::int64_t count,
                    const std::function<void(Bytes)>& take) const;

  std::string path_;
  InputFile file_;
  ArchiveIndex index_;  // sorted by name
};

}  // namespace flatout::inline data
