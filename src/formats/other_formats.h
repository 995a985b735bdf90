#pragma once

#include <optional>
#include <string_view>

namespace flatout::inline formats {

// Ask this first: the length that opens a safetensors file can spell another format's signature.
bool starts_as_safetensors(std::string_view content);
bool starts_as_onnx(std::string_view content);
bool starts_as_zip(std::string_view content);
bool starts_as_pickle(std::string_view content);

// For the content of a file given in place of weights: what it is and what to do about it, if it
// is one of the usual mix-ups.
std::optional<std::string_view> explain_other_format(std::string_view content);

}  // namespace flatout::inline formats
