#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"
#include "data/sources/listing.h"
#include "data/sources/names.h"

namespace flatout::inline data {

// Files that hold many images, in the order in which they are preferred.
enum class Container : std::uint8_t { idx, tar, parquet, cifar, none };

Container container_named(std::string_view name);

struct Folder {
  std::string path;  // whole, and ending in a slash
  std::string name;
  Listing listing;
  Folder* parent = nullptr;
  std::vector<Folder*> children;
  int depth = 0;
  std::size_t descendants = 0;  // which follow it in the tree

  std::int64_t own_images = 0;
  std::int64_t own_containers = 0;
  std::int64_t other_files = 0;  // its own, with the containers
  // In it and below it.
  std::int64_t images = 0;
  std::int64_t containers = 0;

  // What its name and those of its neighbours say; folder_roles.h has the rules.
  Part part = Part::none;   // its own, or that of a folder above
  bool is_divided = false;  // its children are parts
  bool holds_masks = false;
  bool may_hold_masks = false;  // it does, unless it stands where a class would

  // Itself, and then every folder below it.
  std::span<Folder> all() { return {this, descendants + 1}; }
  std::span<const Folder> all() const { return {this, descendants + 1}; }
  // The children with images or containers, apart from masks.
  std::vector<Folder*> filled() const;
  // The paths of its own files that are not images and whose names pass the test.
  std::vector<std::string> files(bool (*test)(std::string_view name)) const;

  template <class Visit>
  void for_each_image(const Visit& visit) const {
    listing.for_each([&](const Entry& entry) {
      if (entry.kind == EntryKind::image) visit(entry.name);
    });
  }
};

// All the folders under a path, on disk or in archives, with their roles.
class FolderTree {
 public:
  FolderTree(const std::string& root, const Opening& opening, IgnoredFiles& ignored);
  FolderTree(const FolderTree&) = delete;
  FolderTree& operator=(const FolderTree&) = delete;

  Folder& root() { return folders_[0]; }

 private:
  std::vector<Folder> folders_;
};

}  // namespace flatout::inline data
