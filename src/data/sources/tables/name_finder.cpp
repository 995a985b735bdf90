#include "data/sources/tables/name_finder.h"

#include <algorithm>
#include <tuple>

#include "data/checksum.h"
#include "data/sources/tables/label_texts.h"
#include "image/byte_order.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

// What speaks against an image being the one that a cell means, the gravest last.
enum Flaw : unsigned {
  kSpelledOtherwise = 1,
  kAwayFromTable = 2,
  kMask = 4,
  kInOtherPart = 8,
  kInOtherFolder = 16,
};

// Spreadsheets turn the id 007 into 7, and pandas into 7.0.
std::string plain_form(std::string_view name) {
  const std::string_view stem = stem_of(name);
  const std::string number = whole_number_in(stem);
  if (number.empty()) return lower_case(stem);
  return number.substr(std::min(number.find_first_not_of('0'), number.size() - 1));
}

std::uint32_t key_of(std::string_view text) {
  return static_cast<std::uint32_t>(checksum(as_bytes(text)));
}

// Takes the last step off a path.
std::string_view take_last_step(std::string_view& path) {
  const std::size_t slash = path.rfind('/');
  const std::string_view step = path.substr(slash + 1);
  path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  return step;
}

// How many of the last steps of `folders` the image's folder shares.
int shared_steps(std::string_view folders, const Folder& folder) {
  std::string_view own(folder.path.data(), folder.path.size() - (folder.path.empty() ? 0 : 1));
  int steps = 0;
  while (!folders.empty() && lower_case(take_last_step(folders)) == lower_case(take_last_step(own)))
    ++steps;
  return steps;
}

Part part_in_path(std::string_view folders) {
  while (!folders.empty()) {
    if (const PartName name = part_in_name(take_last_step(folders)); name.is_plain())
      return name.part;
  }
  return Part::none;
}

}  // namespace

ImageIndex::ImageIndex(const Folder& root) : root_(root) {
  images_.reserve(root.images);
  for (const Folder& folder : root.all()) {
    has_validation_folder_ |= folder.part == Part::validation;
    const std::uint32_t folder_key = key_of(lower_case(folder.name));
    folder.for_each_image([&](std::string_view name) {
      images_.push_back({key_of(plain_form(name)), folder_key,
                         static_cast<std::uint32_t>(&folder - &root),
                         static_cast<std::uint32_t>(name.data() - folder.listing.packed.data())});
    });
  }
  std::ranges::sort(images_, {}, [](const Image& image) {
    return std::tuple(image.name_key, image.folder_key, image.folder, image.name_start);
  });
}

std::span<const ImageIndex::Image> ImageIndex::candidates(std::string_view name,
                                                          std::string_view folder) const {
  const auto with_key = [](std::span<const Image> images, auto key, auto member) {
    return std::span(std::ranges::lower_bound(images, key, {}, member),
                     std::ranges::upper_bound(images, key, {}, member));
  };
  const auto named = with_key(images_, key_of(plain_form(name)), &Image::name_key);
  // A few can all be weighed, and the folder's name is only one of the things that count.
  constexpr std::size_t kFew = 8;
  if (named.size() <= kFew || folder.empty()) return named;
  const auto narrowed = with_key(named, key_of(lower_case(folder)), &Image::folder_key);
  return narrowed.empty() ? named : narrowed;
}

struct NameFinder::Match {
  const Folder* folder;
  std::string_view name;
  unsigned flaws = 0;
  int shared_steps = 0;
  bool is_in_class_folder = false;

  auto rank() const { return std::tuple(flaws, -shared_steps, !is_in_class_folder); }
};

NameFinder::NameFinder(const ImageIndex& index, DataFiles files, const std::string& table,
                       Part part)
    : ImageFinder(std::move(files), index.root().path),
      index_(index),
      table_folder_(table.substr(0, table.rfind('/') + 1)),
      part_(part) {}

std::vector<NameFinder::Match> NameFinder::matches(const std::string& cell, Part part,
                                                   std::string_view label) const {
  const std::string path = respelled_path(cell);
  std::string_view folders = path;
  const std::string_view name = take_last_step(folders);
  if (name.empty()) return {};
  if (folders == ".") folders = {};
  std::string_view above = folders;
  const auto candidates = index_.candidates(name, folders.empty() ? label : take_last_step(above));
  if (candidates.empty()) return {};
  Part wanted = Part::train;
  for (const Part told : {part_, part, part_in_path(folders)})
    wanted = told == Part::none ? wanted : told;
  if (wanted == Part::validation && !index_.has_validation_folder()) wanted = Part::train;
  const std::string plain = plain_form(name);
  std::vector<Match> found;
  for (const ImageIndex::Image& image : candidates) {
    const Folder& folder = index_.folder_of(image);
    Match match{&folder, index_.name_of(image)};
    if (plain_form(match.name) != plain) continue;
    match.shared_steps = shared_steps(folders, folder);
    match.is_in_class_folder = !label.empty() && folder.name == label;
    if (match.name != name && stem_of(match.name) != name) match.flaws |= kSpelledOtherwise;
    if (!folder.path.starts_with(table_folder_)) match.flaws |= kAwayFromTable;
    if (folder.holds_masks || folder.may_hold_masks) match.flaws |= kMask;
    if (folder.part != Part::none && folder.part != wanted) match.flaws |= kInOtherPart;
    if (!folders.empty() && match.shared_steps == 0) match.flaws |= kInOtherFolder;
    if ((match.flaws & banned_) == 0) found.push_back(match);
  }
  std::ranges::stable_sort(found, {}, &Match::rank);
  return found;
}

FoundImage NameFinder::find(const std::string& cell, Part part, std::string_view label) const {
  const std::vector<Match> found = matches(cell, part, label);
  if (found.empty()) return {};
  const auto path_of = [&](const Match& match) {
    return match.folder->path.substr(base().size()) + std::string(match.name);
  };
  FoundImage image{path_of(found[0]), found[0].folder};
  // Downloads often hold a folder twice.
  const auto is_copy = [&](const Match& match) {
    try {
      Buffer buffer;
      return files().sketch(whole(image.path), buffer) ==
             files().sketch(whole(path_of(match)), buffer);
    } catch (const BadImage&) {
      return false;
    }
  };
  for (const Match& match : std::span(found).subspan(1)) {
    if (match.rank() != found[0].rank()) break;
    const bool is_other_format =
        match.folder == image.folder && stem_of(match.name) == stem_of(found[0].name);
    if (is_other_format || is_copy(match)) continue;
    image.rival = path_of(match);
    break;
  }
  return image;
}

void NameFinder::learn_from(std::span<const std::string> cells) {
  unsigned banned = 0;
  std::size_t matched = 0;
  std::size_t in_other_folders = 0;
  std::size_t masks = 0;
  for (const std::string& cell : cells) {
    const std::vector<Match> found = matches(cell, Part::none, "");
    if (found.empty()) continue;
    ++matched;
    in_other_folders += (found[0].flaws & kInOtherFolder) != 0 ? 1 : 0;
    masks += (found[0].flaws & kMask) != 0 ? 1 : 0;
    // Names repeat across whatever the losers differ in, so a name alone proves nothing there.
    for (const Match& loser : found) banned |= loser.flaws & ~found[0].flaws;
  }
  if (2 * in_other_folders < matched) banned |= kInOtherFolder;
  if (2 * masks < matched) banned |= kMask;
  banned_ = banned;
}

}  // namespace flatout::inline data
