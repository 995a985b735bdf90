#pragma once

#include <span>
#include <string>
#include <string_view>

#include "data/sources/data_files.h"
#include "data/sources/names.h"

namespace flatout::inline data {

struct Folder;

struct FoundImage {
  std::string path;                // below the finder's base, or absolute; empty for none
  const Folder* folder = nullptr;  // if it was found by its name
  std::string rival;               // a different image that fits as well
};

// Turns a table's cells into paths.
class ImageFinder {
 public:
  ImageFinder(DataFiles files, std::string base)
      : files_(std::move(files)), base_(std::move(base)) {}
  virtual ~ImageFinder() = default;

  // Empty, or ending in a slash.
  const std::string& base() const { return base_; }
  std::string whole(const std::string& path) const {
    return path.starts_with('/') ? path : base_ + path;
  }
  bool exists(const FoundImage& image) const {
    return image.folder != nullptr || (!image.path.empty() && is_file(image.path));
  }

  // The row's part and label, where known, choose among images of one name.
  virtual FoundImage find(const std::string& cell, Part part, std::string_view label) const = 0;
  // Shows it some cells of the image column before the rest are looked up.
  virtual void learn_from(std::span<const std::string> /*cells*/) {}

 protected:
  const DataFiles& files() const { return files_; }
  // A folder of frames counts as one.
  bool is_file(const std::string& path) const {
    return files_.is_file(whole(path)) || (files_.takes_clips() && files_.is_folder(whole(path)));
  }

 private:
  DataFiles files_;
  std::string base_;
};

// Takes cells for paths from the base. One that has an image's extension costs no look at the disk.
class PathFinder final : public ImageFinder {
 public:
  using ImageFinder::ImageFinder;

  FoundImage find(const std::string& cell, Part part, std::string_view label) const override;
};

// In UTF-8, and with slashes for backslashes.
std::string respelled_path(std::string_view cell);

}  // namespace flatout::inline data
