#pragma once

#include <string>
#include <vector>

namespace flatout::inline options {

// What --device says.
struct DeviceName {
  std::string kind;        // "auto", "cpu", "cuda" or "reference"
  std::vector<int> cards;  // those listed, for a host's ranks in turn

  // Throws InputError for any other text.
  explicit DeviceName(const std::string& text);
};

}  // namespace flatout::inline options
