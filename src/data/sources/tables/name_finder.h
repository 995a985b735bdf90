#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/sources/folder_tree.h"
#include "data/sources/tables/image_finder.h"

namespace flatout::inline data {

// The images below a folder by their names, whatever their case, extension and leading zeros.
class ImageIndex {
 public:
  struct Image {
    std::uint32_t name_key;
    std::uint32_t folder_key;
    std::uint32_t folder;      // its place in the root's `all()`
    std::uint32_t name_start;  // in that folder's listing
  };

  explicit ImageIndex(const Folder& root);

  const Folder& root() const { return root_; }
  bool has_validation_folder() const { return has_validation_folder_; }
  // May include images of other names. Narrowed to folders named `folder`, if any has one.
  std::span<const Image> candidates(std::string_view name, std::string_view folder) const;
  const Folder& folder_of(const Image& image) const { return root_.all()[image.folder]; }
  std::string_view name_of(const Image& image) const {
    return &folder_of(image).listing.packed[image.name_start];
  }

 private:
  const Folder& root_;
  std::vector<Image> images_;
  bool has_validation_folder_ = false;
};

// Finds the images of one table by their names, wherever they lie.
class NameFinder final : public ImageFinder {
 public:
  // `part` is that of the whole table, if it has one.
  NameFinder(const ImageIndex& index, DataFiles files, const std::string& table, Part part);

  FoundImage find(const std::string& cell, Part part, std::string_view label) const override;
  // Without this, a missing train/5.png would be made good by test/5.png or masks/5.png.
  void learn_from(std::span<const std::string> cells) override;

 private:
  struct Match;

  // The best first.
  std::vector<Match> matches(const std::string& cell, Part part, std::string_view label) const;

  const ImageIndex& index_;
  std::string table_folder_;
  Part part_;
  unsigned banned_ = 0;  // flaws that rule a match out
};

}  // namespace flatout::inline data
