#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/architecture.h"

namespace flatout {

const std::vector<ArchitecturePtr>& built_in_networks();

// Null if there is none of that name.
ArchitecturePtr find_built_in(std::string_view name);

// "mlp, cnn, ...", for messages.
std::string built_in_names();

// timm's recipe for its ResNets, at 224 pixels.
Preprocessing imagenet_preprocessing();

}  // namespace flatout
