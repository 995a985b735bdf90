#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace flatout::inline hub {

// The first of the variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& otherwise = "");

// Replaces a leading "~", as Python's libraries do with their variables.
std::filesystem::path expand_home(const std::string& path);

// Empty for the system's.
std::string trusted_certificates_file();
std::string trusted_certificates_folder();

struct Certificates {
  std::string file;
  std::string folder;
};

// Fills in what was not `given`. The paths that libcurl was built with may not exist, as when a
// wheel carries it to another distribution; then the bundle is sought where those keep it.
Certificates complete_certificates(Certificates given, const Certificates& built_in,
                                   const std::filesystem::path& root = "/");

// On failure, the error advises setting the variable `moved_by`.
void create_cache_folder(const std::filesystem::path& folder, std::string_view moved_by);

}  // namespace flatout::inline hub
