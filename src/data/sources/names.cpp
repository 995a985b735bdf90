#include "data/sources/names.h"

#include <algorithm>

#include "image/format.h"

namespace flatout::inline data {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? "" : lower_case(path.substr(dot + 1));
}

std::string_view stem_of(std::string_view name) {
  return has_image_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

std::string first_line_of(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_filler(std::string_view word) {
  return is_one_of(word, {"set", "data", "dataset", "split", "files", "input", "image", "images",
                          "img", "imgs", "jpegimages", "jpg", "jpeg", "png"});
}

bool has_image_extension(std::string_view path) {
  return format_of_extension(extension_of(path)) != Format::unknown;
}

bool has_video_extension(std::string_view path) {
  return format_of_extension(extension_of(path)) == Format::video;
}

bool is_hidden(std::string_view name) {
  if (name.starts_with('.')) return true;
  const std::string lower = lower_case(name);
  return lower == "__macosx" || lower == "thumbs.db" || lower == "desktop.ini" ||
         lower == "@eadir" || lower == "$recycle.bin" || lower == "lost+found";
}

bool mentions_masks(std::string_view name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return is_one_of(
        word, {"mask", "masks", "seg", "segs", "segmentation", "segmentations", "gt", "groundtruth",
               "truth", "trimap", "trimaps", "annotation", "annotations", "label", "labels"});
  });
}

std::vector<std::string> words_of(std::string_view name) {
  enum class Kind : std::uint8_t { gap, digit, upper, lower };
  const auto kind_of = [](unsigned char letter) {
    if (letter >= '0' && letter <= '9') return Kind::digit;
    if (letter >= 'A' && letter <= 'Z') return Kind::upper;
    return (letter >= 'a' && letter <= 'z') || letter >= 0x80 ? Kind::lower : Kind::gap;
  };
  std::vector<std::string> words;
  Kind before = Kind::gap;
  for (const char letter : name) {
    const Kind kind = kind_of(letter);
    if (kind != Kind::gap) {
      if (kind != before && (before != Kind::upper || kind != Kind::lower)) words.emplace_back();
      words.back() += lower_case({&letter, 1});
    }
    before = kind;
  }
  return words;
}

Part part_named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "train" || lower == "training") return Part::train;
  if (lower == "val" || lower == "valid" || lower == "validation") return Part::validation;
  if (lower == "test" || lower == "testing" || lower == "t10k") return Part::test;
  return Part::none;
}

Part part_mentioned_in(std::string_view name) {
  while (!name.empty()) {
    const std::string_view word = name.substr(0, name.find_first_of("-_. "));
    for (const std::string_view form : {word, word.substr(0, word.find_first_of("0123456789"))}) {
      if (const Part part = part_named(form); part != Part::none) return part;
    }
    name.remove_prefix(std::min(word.size() + 1, name.size()));
  }
  return Part::none;
}

PartName part_in_name(std::string_view name) {
  PartName found;
  for (const std::string& word : words_of(name)) {
    Part part = word == "trainval" ? Part::train : part_named(word);
    // As in "trainset" and "testimages".
    for (std::size_t length = 3; part == Part::none && length + 3 <= word.size(); ++length) {
      if (is_filler(std::string_view(word).substr(length)))
        part = part_named(word.substr(0, length));
    }
    const bool is_weak = is_one_of(word, {"dev", "eval", "evaluation", "holdout"});
    if (is_weak) part = word == "dev" ? Part::validation : Part::test;
    if (part == Part::none) {
      if (!is_number(word) && !is_filler(word)) found.rest += word;
    } else if (found.part == Part::none || found.is_weak) {
      found.part = part;
      found.is_weak = is_weak;
    } else if ((found.part == Part::test) != (part == Part::test) && !is_weak) {
      return {};  // "train_test_split" holds the parts, and is none
    }
  }
  return found;
}

Part part_of_file(std::string_view path) {
  return part_in_name(path.substr(path.rfind('/') + 1)).part;
}

}  // namespace flatout::inline data
