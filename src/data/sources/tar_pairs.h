#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/sources/tar_index.h"
#include "flatout/data.h"

namespace flatout::inline data {

// A ".cls" member and its text.
struct ClassMember {
  TarMember member;
  std::string class_id;
};

struct PairedImage {
  TarMember member;
  std::string class_id;
  std::uint64_t group = 0;  // of several views that share a label
};

// "a.b.jpg" pairs with "a.b.jpg.cls", "a.b.cls" or, as WebDataset has it, "a.cls". Keeps the order
// of the images, and adds the members that make no sample to `lost`.
std::vector<PairedImage> pair_members(std::vector<TarMember> images,
                                      const std::vector<ClassMember>& labels,
                                      std::vector<SkippedFile>& lost);

}  // namespace flatout::inline data
