#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline data {

// ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

// Without spaces, tabs and line ends at either end.
std::string_view trimmed(std::string_view text);

// In lower case and without the dot; empty if the last part of `path` has none.
std::string extension_of(std::string_view path);

// Without the extension, if that is an image's.
std::string_view stem_of(std::string_view name);

// Without what follows the first line end, for other libraries' messages.
std::string first_line_of(std::string_view text);

// True for one or more digits and nothing else.
bool is_number(std::string_view text);

// True for a word such as "images" or "set", which names neither a class nor a part.
bool is_filler(std::string_view word);

// True for the extensions of image formats, supported or not, and of videos.
bool has_image_extension(std::string_view path);
bool has_video_extension(std::string_view path);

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

// What a name such as "seg_train" or "TestImages" says of a part.
struct PartName {
  Part part = Part::none;
  std::string rest;      // its other words, apart from numbers and fillers
  bool is_weak = false;  // "dev" and "eval" name a part only beside another

  bool is_plain() const { return part != Part::none && rest.empty() && !is_weak; }
};

PartName part_in_name(std::string_view name);

// By the last step of a path.
Part part_of_file(std::string_view path);

}  // namespace flatout::inline data
