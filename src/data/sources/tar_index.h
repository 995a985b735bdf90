#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/sources/input_file.h"
#include "flatout/data.h"

namespace flatout::inline data {

struct TarMember {
  std::string name;
  std::int64_t offset = 0;  // of its content
  std::int64_t size = 0;
};

struct TarIndex {
  std::vector<TarMember> files;
  std::vector<std::string> unresolved_links;
  std::vector<std::string> sparse_files;  // whose content is not stored in one stretch
  std::string damage;  // why the archive could not be read to its end, if it could not

  // What cannot be read, by its name within the archive.
  std::vector<SkippedFile> lost() const;
};

// Reads only the headers of a ustar, GNU or pax archive. With `until_label`, the first ".cls"
// member is the last. Throws Unavailable without the module that holds libarchive.
TarIndex index_tar(const InputFile& archive, bool until_label = false);

}  // namespace flatout::inline data
