#pragma once

#include <filesystem>

namespace flatout {

// True if `path`, which need not exist, is `folder` or lies below it.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

// Rejects a `flag`'s file that is missing, or that would be written into or over `data`.
void check_output_path(const std::filesystem::path& out, const std::filesystem::path& data,
                       const char* flag = "--out");

// The same for a file that may replace nothing.
void check_new_output(const std::filesystem::path& out, const std::filesystem::path& data);

// The same for a file that may replace only one of its own kind, which starts with `opening`.
void check_own_output(const std::filesystem::path& out, const std::filesystem::path& data,
                      const char* flag, std::string_view opening);

}  // namespace flatout
