#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/context.h"
#include "data/sources/archive.h"
#include "data/sources/scratch_file.h"
#include "image/video.h"

namespace flatout::inline data {

// A file that libraries can open by `path`, for as long as this lives.
struct LocalFile {
  std::string name;  // for messages
  std::string path;
  std::shared_ptr<ScratchFile> unpacked;
};

// The file system, in which mounted archives are folders, as in "photos.zip/rose/1.jpg". Cheap to
// copy.
class DataFiles {
 public:
  void mount(std::shared_ptr<const Archive> archive);
  // --frames, which also decides whether a folder's videos or its images are the samples.
  void take_frames(std::optional<int> frames);
  bool takes_clips() const { return frames_ > 1; }

  bool is_file(const std::string& path) const;
  bool is_folder(const std::string& path) const;
  bool is_in_tar(const std::string& path) const;
  // Of the files directly in a folder, and perhaps of its folders.
  std::vector<std::string> names_in(const std::string& folder) const;
  // As `scan_folders`.
  std::vector<ScannedFolder> scan(const std::string& root, IgnoredFiles& ignored,
                                  Context context) const;

  // These throw BadImage.
  Bytes read(const std::string& path, Buffer& buffer) const;
  std::uint64_t sketch(const std::string& path, Buffer& buffer) const;
  // A member of an archive is held in memory.
  SeekableFile open(const std::string& path) const;
  // A file's place in its tar file; 0 outside one.
  std::int64_t order_of(const std::string& path) const;

  // These throw InputError.
  std::string read_start(const std::string& path, std::int64_t count) const;
  // As `read_text_file`.
  std::string read_text(const std::string& path, std::int64_t most_bytes) const;
  // The first lines of that text.
  std::string read_first_lines(const std::string& path) const;
  LocalFile local(const std::string& path) const;

 private:
  // The archive that holds `path`, if one does, and the name within it.
  std::pair<const Archive*, std::string> place_of(const std::string& path) const;
  // Both null for a path outside the archives. Throws BadImage if the archive lacks it.
  std::pair<const Archive*, const ArchiveMember*> member_at(const std::string& path) const;

  std::vector<std::shared_ptr<const Archive>> archives_;
  std::optional<int> frames_;
};

}  // namespace flatout::inline data
