#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace flatout::inline formats {

// How a stored tensor's elements are read. The bytes need no alignment.
struct ElementType {
  std::string_view name;  // as in safetensors
  std::size_t bytes;
  void (*to_floats)(const std::uint8_t* from, std::span<float> to);
  void (*from_floats)(std::span<const float> from, std::uint8_t* to);  // which must fit
  std::int64_t (*to_integer)(const std::uint8_t* from);  // null for floating-point types
};

// Null if there is no such type.
const ElementType* find_element_type(std::string_view name);

}  // namespace flatout::inline formats
