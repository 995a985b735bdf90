#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/family.h"

namespace flatout::inline models {

const std::vector<Family>& built_in_families();
// Null if no built-in network has that name.
const Family* family_of(std::string_view preset);

// The presets of all the families.
const std::vector<ArchitecturePtr>& built_in_networks();

// Null if there is none of that name.
ArchitecturePtr find_built_in(std::string_view name);

}  // namespace flatout::inline models
