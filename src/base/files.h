#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace flatout::inline base {

// A whole file, mapped read-only. Throws InputError if it cannot be opened.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::uint8_t> bytes() const { return {data_, size_}; }

 private:
  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
};

// Throws InputError if the file cannot be read or is larger than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Writes beside `path` and renames on commit, so readers see the old file or the whole new one.
// Without a commit, nothing is left behind: on most file systems not even by a killed process.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(const void* data, std::size_t size);
  // Syncs the file and its folder.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  bool named_ = false;  // whether `temporary_` exists
};

// Deletes what killed writers left in `folder`. No AtomicFile may be at work there.
void remove_partial_files(const std::filesystem::path& folder);

// A claim on a folder among processes, which ends with its holder however that dies.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  bool held_by_another() const { return held_by_another_; }

 private:
  int descriptor_;
  bool held_by_another_;
};

// $XDG_CACHE_HOME/flatout or ~/.cache/flatout, which may not exist yet; empty without either.
std::filesystem::path cache_folder();

void write_file(const std::filesystem::path& path, std::string_view content);
// Adds all of `content` to an existing file or, if the disk is full, none of it.
void append_to_file(const std::filesystem::path& path, std::string_view content);

}  // namespace flatout::inline base
