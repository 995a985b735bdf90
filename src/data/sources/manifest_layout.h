#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/sources/table.h"

namespace flatout {

// Turns a manifest's cells into paths.
class ImageFinder {
 public:
  explicit ImageFinder(std::string folder_with_slash) : folder_(std::move(folder_with_slash)) {}

  // What a path from `find` is relative to.
  std::string_view folder_of(std::string_view path) const;
  // The cell as a path; empty if it neither has an image's extension nor names a file, with or
  // without one. Only unusual cells cost a look at the disk.
  std::string find(std::string cell) const;
  bool exists(const std::string& path) const;

 private:
  std::string folder_;
};

// How a manifest is written, as told by its first rows.
struct ManifestLayout {
  char delimiter = ',';
  Row header;  // no cells if there is none
  std::int64_t first_line = 0;
  std::size_t columns = 0;
  std::size_t image_column = 0;
  std::size_t label_column = 0;
  std::optional<std::size_t> split_column;
  std::optional<std::size_t> group_column;
};

// Rejects what is ambiguous. `name` is for messages.
ManifestLayout detect_layout(std::string_view text, const std::string& name,
                             const ImageFinder& finder, const std::string& group_title);

}  // namespace flatout
