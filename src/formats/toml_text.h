#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <string>

// What configuration files and network files share. All throw InputError, naming the file.

namespace flatout::inline formats {

// As UTF-8 with plain line ends, however an editor saved it.
std::string read_toml_text(const std::filesystem::path& path);

toml::table parse_toml(const std::string& text, const std::string& source);

// Refuses a `version` key that is not `known`. `format` names the kind of file.
void check_version(const toml::table& table, std::int64_t known, const char* format,
                   const std::string& source);

// A key with its underscores as dashes, since users write either.
std::string dashed(std::string_view key);

}  // namespace flatout::inline formats
