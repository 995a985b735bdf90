#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace flatout::inline formats {

// The number of elements of the tensor `name`. Throws Unusable for a shape beyond the limits,
// within which any product of extents and an element size fits in 64 bits.
std::uint64_t count_elements(std::string_view name, std::span<const std::uint64_t> shape);

}  // namespace flatout::inline formats
