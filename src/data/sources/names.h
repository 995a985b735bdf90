#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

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

// True if one of the name's words says that an image only marks out another, such as "mask".
bool mentions_masks(std::string_view name);

// The words and numbers of a name, in lower case: "trainLabels_2" has "train", "labels" and "2".
std::vector<std::string> words_of(std::string_view name);

template <class Text>
bool is_one_of(const Text& word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, std::string_view(word)) != words.end();
}

// In the order in which they are preferred as validation data.
enum class Part : std::uint8_t { validation, test, train, none };

// For a whole name, such as "Valid".
Part part_named(std::string_view name);

// For a word within a file's name, as in "imagenet-val-0003.tar".
Part part_mentioned_in(std::string_view name);

}  // namespace flatout
