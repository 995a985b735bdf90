#pragma once

#include <string_view>

// The page on which a photo can be dropped, and its script.
namespace flatout::inline serving {

extern const std::string_view kDropPage;
extern const std::string_view kDropScript;

}  // namespace flatout::inline serving
