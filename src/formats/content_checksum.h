#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline formats {

// A tensor as a safetensors file holds it.
struct RawTensor {
  std::string_view name;
  std::string_view type;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
};

// Sixteen hexadecimal digits; docs/reference/formats.md defines them. They do not depend on the
// order of the tensors, so a file that another program saves again unchanged still passes.
std::string content_checksum(const std::map<std::string, std::string>& metadata,
                             std::vector<RawTensor> tensors);

}  // namespace flatout::inline formats
