#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace flatout {

// ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

// Without spaces, tabs and line ends at either end.
std::string_view trimmed(std::string_view text);

// In lower case and without the dot; empty if the last part of `path` has none.
std::string extension_of(std::string_view path);

// True for the extensions of image formats, supported or not.
bool has_image_extension(std::string_view path);

// What operating systems and archivers leave behind, and anything else starting with a dot.
bool is_hidden(std::string_view name);

// In the order in which they are preferred as validation data.
enum class Part : std::uint8_t { validation, test, train, none };

// For a whole name, such as "Valid".
Part part_named(std::string_view name);

// For a word within a file's name, as in "imagenet-val-0003.tar".
Part part_mentioned_in(std::string_view name);

}  // namespace flatout
