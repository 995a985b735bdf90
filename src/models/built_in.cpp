#include "models/built_in.h"

#include <algorithm>

#include "models/families/families.h"

namespace flatout::inline models {

const std::vector<Family>& built_in_families() {
  static const std::vector<Family> kFamilies = [] {
    std::vector<Family> all;
    for (const auto make : families::kAll) all.push_back(make());
    return all;
  }();
  return kFamilies;
}

const Family* family_of(std::string_view preset) {
  for (const Family& family : built_in_families()) {
    if (std::ranges::count(family.presets, preset, &Architecture::name) > 0) return &family;
  }
  return nullptr;
}

const std::vector<ArchitecturePtr>& built_in_networks() {
  static const std::vector<ArchitecturePtr> kNetworks = [] {
    std::vector<ArchitecturePtr> all;
    for (const Family& family : built_in_families()) {
      for (const Architecture& preset : family.presets)
        all.push_back(std::make_shared<Architecture>(preset));
    }
    return all;
  }();
  return kNetworks;
}

ArchitecturePtr find_built_in(std::string_view name) {
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (network->name == name) return network;
  }
  return nullptr;
}

}  // namespace flatout::inline models
