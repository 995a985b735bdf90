#pragma once

#include <optional>
#include <string_view>

namespace flatout {

// For the content of a file given in place of safetensors: what it is and what to do about it,
// if it is one of the usual mix-ups.
std::optional<std::string_view> explain_other_format(std::string_view content);

}  // namespace flatout
