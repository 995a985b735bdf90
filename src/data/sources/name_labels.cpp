#include "data/sources/name_labels.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/error.h"
#include "data/sources/file_source.h"
#include "data/sources/folder_roles.h"
#include "data/sources/label_pattern.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

using Labeller = std::function<std::string(const Folder& folder, std::string_view name)>;

// Calls visit(folder, name) for each image of the homes that is no mask.
template <class Visit>
void for_each_image_in(const Homes& homes, const Visit& visit) {
  std::set<const Folder*> folders;
  for (const auto& [part, of_part] : homes.parts) {
    for (const Home& home : of_part) {
      for (const Folder& folder : home.folder->all()) {
        if (!folder.holds_masks) folders.insert(&folder);
      }
    }
  }
  for (const Folder* folder : folders) {
    const std::vector<std::string_view> masks = masks_among_images(*folder);
    folder->for_each_image([&](std::string_view name) {
      if (!std::ranges::binary_search(masks, name)) visit(*folder, name);
    });
  }
}

Dataset label_images(const Homes& homes, const Labeller& label_of, Opening& opening) {
  FileParts parts(opening.files);
  for_each_image_in(homes, [&](const Folder& folder, std::string_view name) {
    if (const std::string label = label_of(folder, name); !label.empty()) {
      parts[folder.part].add(folder.path, name, label);
    } else if (folder.part == Part::test) {
      opening.ignored.add(folder.path + std::string(name), "test image without a class");
    } else {
      opening.ignored.add_lost(folder.path + std::string(name), "no label in its name");
    }
  });
  for (const auto& [folder, reason] : homes.aside) opening.ignored.add_lost(folder->path, reason);
  return parts.empty() ? Dataset() : dataset_of_parts("labels in file names", parts.sources());
}

// "cat" for "cat.17.jpg" and "cat (2).jpg". Empty for what cameras and scripts name their files.
std::string_view word_before_number(std::string_view name) {
  std::string_view stem = stem_of(name);
  if (stem.ends_with(')')) stem.remove_suffix(1);
  const std::string_view head = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  const std::string_view label = head.substr(0, head.find_last_not_of("._- (") + 1);
  const std::vector<std::string> words = words_of(label);
  const auto is_generic = [](const std::string& word) {
    return is_filler(word) || part_named(word) != Part::none ||
           is_one_of(word,
                     {"dsc",      "dscn", "dscf",       "pxl",     "mvimg",  "imag", "gopr",
                      "dji",      "pict", "cimg",       "sam",     "photo",  "pic",  "picture",
                      "frame",    "scan", "screenshot", "capture", "sample", "file", "download",
                      "untitled", "copy", "p",          "e"});
  };
  if (head.size() == stem.size() || std::ranges::any_of(words, is_number) ||
      std::ranges::all_of(words, is_generic))
    return {};
  return label;
}

}  // namespace

Dataset open_by_pattern(const Folder& root, const Homes& homes, Opening& opening) {
  const LabelPattern pattern(opening.reading.label_pattern);
  std::string example;
  Dataset dataset = label_images(
      homes,
      [&](const Folder& folder, std::string_view name) {
        const std::string path = folder.path.substr(root.path.size()) + std::string(name);
        if (example.empty() && folder.part != Part::test) example = path;
        return pattern.find_in_path(path);
      },
      opening);
  if (dataset.kind.empty()) {
    reject(
        "--label-pattern {} matches no image in {}, such as \"{}\"; its first group must find the "
        "class there",
        shell_word(opening.reading.label_pattern), root.path, example);
  }
  return dataset;
}

Dataset open_by_numbered_names(const Homes& homes, Opening& opening) {
  if (homes.main().empty()) return {};
  const Part main = homes.main()[0].folder->part;
  std::map<std::string, std::int64_t, std::less<>> counts;
  std::int64_t total = 0;
  for_each_image_in(homes, [&](const Folder& folder, std::string_view name) {
    if (folder.part != main) return;
    ++counts[std::string(word_before_number(name))];
    ++total;
  });
  const auto is_known = [&](const auto& count) {
    return opening.known_classes.contains(count.first);
  };
  const bool look_like_classes =
      counts.size() > 1 && total >= 3 * std::ssize(counts) &&
      std::ranges::all_of(counts, [](const auto& count) { return count.second > 1; });
  if (counts.empty() || counts.contains("") ||
      !(look_like_classes || std::ranges::all_of(counts, is_known)))
    return {};
  return label_images(
      homes,
      [&](const Folder& folder, std::string_view name) {
        const std::string_view label = word_before_number(name);
        return std::string(folder.part != Part::test || counts.contains(label) ? label : "");
      },
      opening);
}

}  // namespace flatout::inline data
