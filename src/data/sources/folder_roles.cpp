#include "data/sources/folder_roles.h"

#include <algorithm>
#include <unordered_set>

namespace flatout::inline data {
namespace {

bool mentions_images(std::string_view name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return is_one_of(word, {"image", "images", "img", "imgs", "jpegimages", "input", "inputs"});
  });
}

bool only_says_masks(std::string_view name) {
  return std::ranges::all_of(words_of(name), [](const std::string& word) {
    return mentions_masks(word) || word == "ground" || part_named(word) != Part::none;
  });
}

// True if one of the first masks is named after one of the images.
bool are_paired(const Folder& masks, std::span<const Folder> images) {
  constexpr std::size_t kTried = 8;
  std::vector<std::string_view> stems;
  for (const Folder& folder : masks.all()) {
    folder.for_each_image([&](std::string_view name) {
      if (stems.size() < kTried) stems.push_back(stem_of(name));
    });
  }
  bool paired = false;
  for (const Folder& folder : images) {
    folder.for_each_image([&](std::string_view name) {
      const std::string_view own = stem_of(name);
      for (const std::string_view stem : stems) {
        paired |= stem.starts_with(own) && (stem == own || mentions_masks(stem.substr(own.size())));
      }
    });
    if (paired) break;
  }
  return paired;
}

void find_masks(Folder& folder, const Opening& opening) {
  // Among many folders, one that mentions masks is a class.
  constexpr std::size_t kMostNeighbours = 12;
  const std::vector<Folder*> filled = folder.filled();
  if (filled.size() > kMostNeighbours) return;
  for (Folder* masks : filled) {
    if (!mentions_masks(masks->name) || opening.known_classes.contains(masks->name)) continue;
    masks->may_hold_masks = are_paired(*masks, {&folder, 1});
    for (const Folder* other : filled) {
      if (mentions_masks(other->name)) continue;
      const bool paired = are_paired(*masks, other->all());
      const bool holds_images = is_plain_store(other->name) ||
                                part_in_name(other->name).is_plain() ||
                                (mentions_images(other->name) && !mentions_images(masks->name));
      masks->may_hold_masks |= paired;
      masks->holds_masks |= holds_images && (paired || only_says_masks(masks->name));
    }
  }
}

bool share_a_name(std::vector<std::string_view> first,
                  const std::vector<std::string_view>& second) {
  std::ranges::sort(first);
  return std::ranges::any_of(
      second, [&](std::string_view name) { return std::ranges::binary_search(first, name); });
}

struct Named {
  Folder* folder;
  PartName name;
};

// `all_named` is true if every neighbour also mentions a part.
bool are_parts(const Named& first, const Named& second, bool all_named) {
  const PartName& a = first.name;
  const PartName& b = second.name;
  if (a.part == b.part || (a.is_weak && b.is_weak)) return false;
  const bool has_train = a.part == Part::train || b.part == Part::train;
  if (a.rest == b.rest && (has_train || all_named)) return true;
  if (all_named && (a.is_plain() || b.is_plain())) return true;
  return (all_named || a.is_plain() || b.is_plain()) &&
         share_a_name(names_within(*first.folder), names_within(*second.folder));
}

// For a part that has no other beside it.
bool is_lone_part(const Named& named, const std::vector<Folder*>& filled, const Opening& opening) {
  const Folder& folder = *named.folder;
  if (!named.name.is_plain() || opening.known_classes.contains(folder.name)) return false;
  if (filled.size() == 1) return true;
  if (!opening.reading.label_pattern.empty()) return false;
  // "train" may be a vehicle, "training" an activity, and "valid" the opposite of "invalid".
  if (named.name.part == Part::train) return part_named(folder.name) == Part::none;
  if (part_named(folder.name) == Part::none && words_of(folder.name).size() > 1 &&
      !is_number(words_of(folder.name).back()))
    return true;
  const std::vector<std::string_view> within = names_within(folder);
  if (filled.size() == 2) {
    const Folder& other = *filled[filled[0] == &folder ? 1 : 0];
    return is_plain_store(other.name) ||
           (named.name.part == Part::test && share_a_name(names_within(other), within));
  }
  std::vector<std::string_view> neighbours;
  for (const Folder* other : filled) neighbours.push_back(other->name);
  return share_a_name(neighbours, within) || (named.name.part == Part::test && within.size() < 2);
}

void find_parts(Folder& folder, const Opening& opening) {
  constexpr std::size_t kMostCompared = 64;
  const std::vector<Folder*> filled = folder.filled();
  std::vector<Named> named;
  for (Folder* child : filled) {
    PartName name = part_in_name(child->name);
    if (name.part != Part::none) named.push_back({child, std::move(name)});
  }
  const auto compared = std::span(named).first(std::min(named.size(), kMostCompared));
  for (const Named& first : compared) {
    for (const Named& second : compared)
      folder.is_divided |= are_parts(first, second, named.size() == filled.size());
  }
  const bool in_pairs = folder.is_divided;
  for (const Named& child : named) {
    if (!in_pairs && !is_lone_part(child, filled, opening)) continue;
    if (in_pairs || child.name.part == Part::train || filled.size() == 1) folder.is_divided = true;
    // Nothing within a held-out part is for training.
    if (folder.part == Part::none || folder.part == Part::train)
      child.folder->part = child.name.part;
  }
}

}  // namespace

void assign_roles_below(Folder& folder, const Opening& opening) {
  for (Folder* child : folder.children) {
    child->part = folder.part;
    child->holds_masks = folder.holds_masks;
    child->may_hold_masks = folder.may_hold_masks;
  }
  if (folder.holds_masks) return;
  find_masks(folder, opening);
  find_parts(folder, opening);
}

bool is_plain_store(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  return !words.empty() && std::ranges::all_of(words, is_filler);
}

bool are_numbered_pieces(const std::vector<Folder*>& folders) {
  const auto words_in = [](const Folder* folder) {
    std::vector<std::string> words = words_of(folder->name);
    std::erase_if(words, is_number);
    return words;
  };
  const auto says_piece = [](const std::string& word) {
    return is_filler(word) ||
           is_one_of(word, {"part", "batch", "shard", "fold", "chunk", "folder"});
  };
  if (folders.size() < 2) return false;
  const std::vector<std::string> words = words_in(folders[0]);
  return std::ranges::any_of(words, says_piece) &&
         std::ranges::all_of(folders,
                             [&](const Folder* folder) { return words_in(folder) == words; });
}

std::vector<std::string_view> names_within(const Folder& folder) {
  std::vector<Folder*> filled = folder.filled();
  while (filled.size() == 1 && (!filled[0]->filled().empty() || filled[0]->name == folder.name))
    filled = filled[0]->filled();
  std::vector<std::string_view> names;
  for (const Folder* child : filled) names.push_back(child->name);
  return names;
}

std::vector<std::string_view> masks_among_images(const Folder& folder) {
  std::vector<std::pair<std::string_view, std::string_view>>
      suspects;  // with their originals' stems
  for (const std::string_view word : {"mask", "Mask", "MASK", "seg", "Seg", "gt", "GT"}) {
    if (folder.listing.packed.find(word) == std::string::npos) continue;
    folder.for_each_image([&](std::string_view name) {
      const std::string_view stem = stem_of(name);
      const std::size_t at = stem.rfind(word);
      if (at == std::string_view::npos || at < 2 ||
          !is_one_of(stem.substr(at - 1, 1), {"_", "-", ".", " "}))
        return;
      if (mentions_masks(stem.substr(at)))
        suspects.emplace_back(name, stem_of(stem.substr(0, at - 1)));
    });
  }
  if (suspects.empty()) return {};
  std::unordered_set<std::string_view> stems;
  folder.for_each_image([&](std::string_view name) { stems.insert(stem_of(name)); });
  std::vector<std::string_view> masks;
  for (const auto& [name, original] : suspects) {
    if (stems.contains(original)) masks.push_back(name);
  }
  std::ranges::sort(masks);
  return masks;
}

}  // namespace flatout::inline data
