#pragma once

#include <filesystem>

#include "flatout/train.h"

namespace flatout::inline profile {

// A folder on the storage that a run would write to, which is removed with all in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const TrainOptions& options);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace flatout::inline profile
