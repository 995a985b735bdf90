#pragma once

#include <filesystem>
#include <string>

#include "models/architecture.h"

namespace flatout::inline models {

// Whether a value of --model means a network file.
bool is_network_file(const std::filesystem::path& path);

// These throw InputError with the line and the layer. So do the shapes that do not fit, once the
// input is known.
ArchitecturePtr read_network_file(const std::filesystem::path& path);
ArchitecturePtr parse_network(const std::string& text, const std::string& name,
                              const std::string& source);

}  // namespace flatout::inline models
