#pragma once

#include <filesystem>

namespace flatout {

// True if `path`, which need not exist, is `folder` or lies below it.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

// Rejects an --out that is missing, or that would be written into or over `data`.
void check_output_path(const std::filesystem::path& out, const std::filesystem::path& data);

}  // namespace flatout
