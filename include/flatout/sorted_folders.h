#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "flatout/inference.h"

namespace flatout {

// Puts each image into a folder for its class, or for unknown images. It moves and replaces no
// file.
class SortedFolders {
 public:
  enum class Way { copy, link };

  // For predictions of these `paths`. Throws InputError if `folder` lies inside one of them.
  SortedFolders(std::filesystem::path folder, Way way, const std::vector<std::string>& paths,
                const std::vector<ClassLabel>& classes);

  void add(const Prediction& prediction) const;

 private:
  void put(const std::filesystem::path& image, const std::string& name) const;

  std::filesystem::path folder_;
  Way way_;
  std::string unknown_;
  std::string unlabelled_;
};

}  // namespace flatout
