#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline data {

// The number that `Source::group_of` gives for a group's name. Never 0. Packs store it.
std::uint64_t group_named(std::string_view name);

// Finds out whether the folders within classes hold images that belong together, as in
// CLASS/CLIP/N.jpg. `below` is an image's folder within its class: empty, or ending in a slash.
class FolderGroups {
 public:
  void add(std::string_view class_id, std::string_view below, std::string_view file);
  // Call after the last `add`.
  void settle();
  // 0 if the folder's images stand alone.
  std::uint64_t group_of(std::string_view class_id, std::string_view below) const;

 private:
  struct Class {
    std::map<std::string, std::vector<std::uint32_t>, std::less<>> names;  // hashed, by folder
    int level = 0;  // of the folders that are groups, counted from 1; 0: none
  };

  std::map<std::string, Class, std::less<>> classes_;
};

}  // namespace flatout::inline data
