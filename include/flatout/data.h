#pragma once

#include <string>

namespace flatout {

struct SkippedFile {
  std::string path;
  std::string reason;
};

// How images are read. Each member is the flag of the same name.
struct DataOptions {
  std::string cache = "auto";  // "auto", "off" or a size such as "4GB"
  bool strict = false;         // stop at the first unreadable file
};

// How training images are varied. Each member is the flag of the same name.
struct AugmentOptions {
  std::string augment = "auto";  // a preset
};

}  // namespace flatout
