#include "data/sources/homes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "data/sources/folder_roles.h"

namespace flatout::inline data {
namespace {

constexpr const char* kFirstFolderPattern = "--label-pattern '^([^/]+)/'";

std::string paths_of(const std::vector<Folder*>& folders) {
  std::vector<std::string> paths;
  for (const Folder* folder : folders) paths.push_back(folder->path);
  return list_some(paths);
}

// True for a folder with parts that have classes in them.
bool holds_a_data_set(const Folder* folder) {
  while (!folder->is_divided && folder->filled().size() == 1) folder = folder->filled()[0];
  const std::vector<Folder*> parts = folder->filled();
  return folder->is_divided && parts.size() > 1 &&
         std::ranges::any_of(parts, [](const Folder* part) {
           return part->part == Part::train && names_within(*part).size() > 1;
         });
}

class HomeFinder {
 public:
  explicit HomeFinder(const Opening& opening) : opening_(opening) {}

  void search(Folder& folder) {
    std::vector<Folder*> filled = folder.filled();
    const auto with_images =
        std::ranges::count_if(filled, [](const Folder* child) { return child->images > 0; });
    if (folder.own_containers > 0 && with_images < 2) return settle(folder, {});
    set_masks_aside(folder);
    if (folder.is_divided) return search_parts(folder, filled);
    std::erase_if(filled, [&](Folder* child) {
      const bool is_unlabelled =
          filled.size() > 1 && !is_known(*child) &&
          is_one_of(lower_case(child->name),
                    {"unlabeled", "unlabelled", "pred", "predict", "predictions"});
      if (is_unlabelled) homes_.aside.emplace_back(child, "folder without labels");
      if (child->part != folder.part) search(*child);
      return is_unlabelled || child->part != folder.part;
    });
    if (filled.size() == 1 && is_wrapper(*filled[0])) return search(*filled[0]);
    if (are_numbered_pieces(filled) && names_within(*filled[0]).size() > 1 &&
        std::ranges::all_of(filled, [&](const Folder* piece) {
          return names_within(*piece) == names_within(*filled[0]);
        })) {
      for (Folder* piece : filled) search(*piece);
      return;
    }
    if (filled.size() > 1 && pass_to_data_set(folder, filled)) return;
    std::erase_if(filled, [](const Folder* child) { return child->images == 0; });
    weigh_lone_train(filled);
    settle(folder, std::move(filled));
  }

  Homes take() { return std::move(homes_); }

 private:
  bool is_known(const Folder& folder) const { return opening_.known_classes.contains(folder.name); }

  void settle(Folder& folder, std::vector<Folder*> classes) {
    homes_.parts[folder.part].push_back({&folder, std::move(classes)});
  }

  void doubt(std::string reason) {
    if (homes_.doubt.empty()) homes_.doubt = std::move(reason);
  }

  void set_masks_aside(const Folder& folder) {
    for (const Folder* child : folder.children) {
      if (child->holds_masks) homes_.aside.emplace_back(child, "folder of masks");
    }
  }

  bool is_wrapper(const Folder& only) const {
    if (is_known(only)) return false;
    return only.own_images == 0 || only.filled().size() > 1 || is_plain_store(only.name) ||
           only.name == only.parent->name || part_in_name(only.name).is_plain();
  }

  void search_parts(const Folder& folder, const std::vector<Folder*>& filled) {
    std::map<Part, std::vector<Folder*>> parts;
    for (Folder* child : filled) {
      const PartName name = part_in_name(child->name);
      if (name.part == Part::none) homes_.aside.emplace_back(child, "folder beside the parts");
      if (name.part != Part::none) parts[name.part].push_back(child);
    }
    for (auto& [part, rivals] : parts) {
      // The fewest further words win, and then having classes. What ties differs only by a number.
      const auto rank = [](const Folder* rival) {
        const PartName name = part_in_name(rival->name);
        return std::tuple(names_within(*rival).empty() && rival->containers == 0, name.is_weak,
                          part_named(rival->name) == Part::none, name.rest.size());
      };
      std::ranges::stable_sort(rivals, {}, rank);
      const auto words = [](const Folder* rival) {
        std::vector<std::string> kept = words_of(rival->name);
        std::erase_if(kept, is_number);
        return kept;
      };
      for (Folder* rival : rivals) {
        const bool ties = rank(rival) == rank(rivals[0]);
        if (rival == rivals[0] || (ties && words(rival) == words(rivals[0]) &&
                                   lower_case(rival->name) != lower_case(rivals[0]->name))) {
          search(*rival);
          continue;
        }
        homes_.aside.emplace_back(rival, "second folder for a part");
        if (ties && part == Part::train && words(rival) != words(rivals[0])) {
          doubt(
              fmt::format("{} has several training parts: {}; give one of them as DATA, and the "
                          "held-out part as --val",
                          folder.path, paths_of(rivals)));
        }
      }
    }
  }

  // True if one of the folders holds the whole data set, which it then searches.
  bool pass_to_data_set(const Folder& folder, const std::vector<Folder*>& filled) {
    std::vector<Folder*> sets = filled;
    std::erase_if(sets, [](const Folder* child) { return !holds_a_data_set(child); });
    if (sets.size() > 1) {
      doubt(
          fmt::format("{} holds several data sets with parts of their own: {}; give one as DATA, "
                      "or make them the classes with {}",
                      folder.path, paths_of(sets), kFirstFolderPattern));
    }
    if (sets.size() != 1) return false;
    for (const Folder* child : filled) {
      if (child != sets[0]) homes_.aside.emplace_back(child, "folder beside the data set");
    }
    search(*sets[0]);
    return true;
  }

  // Beside one or two others, "train" or "images" with folders in it may well be the whole data
  // set.
  void weigh_lone_train(const std::vector<Folder*>& classes) {
    const auto train = std::ranges::find_if(classes, [](const Folder* child) {
      return part_named(child->name) == Part::train || is_plain_store(child->name);
    });
    if (train == classes.end() || classes.size() < 2 || classes.size() > 3 || is_known(**train))
      return;
    const std::vector<std::string_view> within = names_within(**train);
    const bool stands_out = std::ranges::all_of(classes, [&](const Folder* other) {
      const std::vector<std::string_view> names = names_within(*other);
      return names.size() < 2 || names == within;
    });
    if (within.size() < 2 || !stands_out) return;
    doubt(fmt::format(
        "{} may be the training data or a class among {}; give it as DATA, or make those folders "
        "the classes with {}",
        (*train)->path, paths_of(classes), kFirstFolderPattern));
  }

  const Opening& opening_;
  Homes homes_;
};

}  // namespace

const std::vector<Home>& Homes::main() const {
  static const std::vector<Home> kNone;
  for (const Part part : {Part::train, Part::none, Part::validation, Part::test}) {
    if (const auto found = parts.find(part); found != parts.end()) return found->second;
  }
  return kNone;
}

bool Homes::has_classes(Part part) const {
  const auto found = parts.find(part);
  return found != parts.end() &&
         std::ranges::any_of(found->second, [](const Home& home) { return !home.classes.empty(); });
}

Homes find_homes(Folder& root, const Opening& opening) {
  HomeFinder finder(opening);
  finder.search(root);
  Homes homes = finder.take();
  std::set<std::string> classes;
  for (const Home& home : homes.main()) {
    for (const Folder* folder : home.classes) classes.insert(folder->name);
  }
  if (classes.empty() || !homes.parts.contains(Part::test)) return homes;
  // Loaders that need a class folder have taught people to put unlabelled images in "test/unknown".
  classes.insert(opening.known_classes.begin(), opening.known_classes.end());
  for (Home& home : homes.parts[Part::test]) {
    if (std::ranges::none_of(home.classes,
                             [&](const Folder* folder) { return classes.contains(folder->name); }))
      home.classes.clear();
  }
  return homes;
}

}  // namespace flatout::inline data
