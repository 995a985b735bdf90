#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/source.h"
#include "data/sources/data_files.h"
#include "data/sources/part_sources.h"

namespace flatout::inline data {

// Images that are a file each. A sample costs 17 bytes and its name within its folder.
class FileSource : public Source {
 public:
  explicit FileSource(DataFiles files = {}) : files_(std::move(files)) {}

  // Adding the files of a folder one after another stores the folder's path once.
  void add(std::string_view folder_with_slash, std::string_view file, std::string_view class_id,
           std::uint64_t group = 0);
  void reserve(std::size_t files, std::size_t name_bytes);

  // The same samples, in the order in which a tar file stores them.
  std::shared_ptr<FileSource> in_stored_order() const;

  std::string name(std::int64_t index) const override;
  Record read(std::int64_t index, Buffer& buffer) const override;
  std::uint64_t sketch(std::int64_t index, Buffer& buffer) const override;

 protected:
  const DataFiles& files() const { return files_; }
  const std::string& folder(std::int64_t index) const { return folders_[folder_of_[index]]; }
  const char* file(std::int64_t index) const { return &names_[name_starts_[index]]; }

 private:
  DataFiles files_;
  std::vector<std::string> folders_;
  std::vector<std::uint32_t> folder_of_;
  std::vector<std::uint64_t> name_starts_;
  std::string names_;  // each ends in a zero byte
};

using FileParts = PartSources<FileSource>;

}  // namespace flatout::inline data
