#pragma once

#include <string>
#include <vector>

namespace flatout::cli {

// The one of `names` that was most likely meant by `typed`, or "" if none is near.
std::string likely_meant(const std::string& typed, const std::vector<std::string>& names);

}  // namespace flatout::cli
