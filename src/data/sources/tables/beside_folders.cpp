#include "data/sources/tables/beside_folders.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/error.h"
#include "data/sources/tables/columns.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

using Sureness = LabelColumns::Sureness;

constexpr const char* kToIgnore = "--label-column none takes the classes from the folders";

class FolderCheck {
 public:
  explicit FolderCheck(const Homes& homes) {
    for (const auto& [part, of_part] : homes.parts) {
      for (const Home& home : of_part)
        class_folders_.insert(home.classes.begin(), home.classes.end());
    }
    for (const Home& home : homes.main()) {
      for (const Folder* folder : home.classes) {
        classes_.insert(folder->name);
        training_images_ += folder->images;
        const std::string& name = folder->name;
        if (is_number(name))
          meanings_[name.substr(std::min(name.find_first_not_of('0'), name.size() - 1))] = name;
      }
    }
    for (const std::string& name : classes_) meanings_[name] = name;
  }

  // A table of a few rows, such as the names of the classes, says nothing about the images.
  bool would_matter(std::int64_t rows) const { return 2 * rows >= training_images_; }
  const std::set<std::string>& classes() const { return classes_; }

  // Null outside the class folders.
  const Folder* class_folder_of(const Folder* folder) const {
    while (folder != nullptr && !class_folders_.contains(folder)) folder = folder->parent;
    return folder;
  }

  // The class that a table means by a label; empty if that is not known.
  std::string meaning_of(const std::string& label) const {
    const auto found = meanings_.find(label);
    return found == meanings_.end() ? "" : found->second;
  }

  // Labels agree with the folders if they are the same classes, perhaps under other names.
  void compare(const FoundTable& table, const ListedImages& listed) {
    std::map<std::string, std::string> class_of_label;
    std::map<std::string, std::string> label_of_class;
    const ListedImages::Image* against = nullptr;
    std::int64_t compared = 0;
    for (const ListedImages::Image& image : listed.images) {
      const Folder* folder = class_folder_of(image.folder);
      const std::string& label = listed.label_of(image);
      if (folder == nullptr || label.empty()) continue;
      ++compared;
      const bool agrees =
          class_of_label.emplace(label, folder->name).first->second == folder->name &&
          label_of_class.emplace(folder->name, label).first->second == label;
      if (!agrees && against == nullptr) against = &image;
    }
    if (against == nullptr) {
      for (const auto& [label, name] : class_of_label) meanings_[label] = name;
    } else if (would_matter(compared)) {
      reject(
          "the folders ({}) and the table {} give the images different classes, as on its line {}; "
          "--label-column {} takes the classes from the table, and {}",
          list_some({classes_.begin(), classes_.end()}), table.path, against->line,
          shell_word(table.columns.label_names()), kToIgnore);
    }
  }

 private:
  std::unordered_set<const Folder*> class_folders_;
  std::set<std::string> classes_;
  std::map<std::string, std::string> meanings_;
  std::int64_t training_images_ = 0;
};

// Nothing for a table that cannot be read and does not claim to hold labels.
std::optional<ListedImages> read_if_sound(FoundTable& table, const ColumnWishes& wishes,
                                          const FolderCheck& check, const DataFiles& files) {
  try {
    table.weigh(files, wishes);
    // Beside class folders, tags that no title calls labels are other facts about the images.
    if (table.columns.has_several) table.columns.sureness = Sureness::doubtful;
    if (table.columns.sureness < Sureness::likely) table.columns.labels.clear();
    ListedImages listed = table.read(wishes, "");
    if (!listed.has_tags || table.columns.sureness == Sureness::sure) return listed;
    table.columns.labels.clear();
    table.columns.sureness = Sureness::doubtful;
    return table.read(wishes, "");
  } catch (const InputError& error) {
    const bool claims_labels = table.columns.sureness == Sureness::sure &&
                               check.would_matter(std::ranges::count(table.text.text, '\n') - 1);
    if (!claims_labels && !table.columns.group) return {};
    reject("{}. Or {}", error.what(), kToIgnore);
  }
}

// True if it labelled any.
bool add_held_out(const ListedImages& listed, const FolderCheck& check, const Homes& homes,
                  FileParts& parts, std::unordered_set<std::uint64_t>& added) {
  std::set<std::string> meant;
  for (const std::string& label : listed.labels.all()) {
    if (!check.meaning_of(label).empty()) meant.insert(label);
  }
  const std::size_t before = added.size();
  const std::map<Part, bool> is_labelled{
      {Part::validation, has_true_labels(listed, Part::validation, meant)},
      {Part::test, has_true_labels(listed, Part::test, meant)}};
  for (const ListedImages::Image& image : listed.images) {
    const std::string& label = listed.label_of(image);
    if (label.empty() || !is_labelled.contains(image.part) || !is_labelled.at(image.part) ||
        homes.has_classes(image.part) || check.class_folder_of(image.folder) != nullptr ||
        !added.insert(image.key).second) {
      continue;
    }
    listed.add_to(parts, image, meant.contains(label) ? check.meaning_of(label) : label);
  }
  return added.size() > before;
}

}  // namespace

TableAdditions read_beside_folders(FoundTables& found, const Homes& homes, Opening& opening,
                                   FileParts& parts) {
  FolderCheck check(homes);
  ColumnWishes wishes = wishes_of(opening);
  wishes.known_classes.insert(check.classes().begin(), check.classes().end());
  TableAdditions additions;
  std::vector<ListedImages> read;
  std::vector<std::string> doubtful;
  bool has_groups = false;
  for (FoundTable& table : found.tables) {
    std::optional<ListedImages> listed = read_if_sound(table, wishes, check, opening.files);
    table.text = {};
    if (!listed) continue;
    check.compare(table, *listed);
    if (table.columns.sureness == Sureness::doubtful && !table.shape.header.cells.empty())
      doubtful.push_back(table.path);
    const bool gives_parts =
        homes.parts.size() == 1 && (table.part != Part::none || table.columns.split);
    if (gives_parts || table.columns.group) additions.placements.add(*listed);
    if (gives_parts || table.columns.group) additions.used.push_back(table.path);
    has_groups |= table.columns.group.has_value();
    read.push_back(std::move(*listed));
  }
  if (!wishes.group.empty() && !has_groups && !opening.one_part && !found.tables.empty()) {
    require_column(found.tables[0].columns.titles, wishes.group, "--group-column",
                   found.tables[0].path);
  }
  if (!has_groups && !additions.placements.give_parts()) additions = {};
  std::unordered_set<std::uint64_t> added;
  for (const ListedImages& listed : read) {
    if (!add_held_out(listed, check, homes, parts, added)) continue;
    additions.used.push_back(listed.table);
    for (const SkippedFile& row : listed.lost) opening.ignored.add_lost(row.path, row.reason);
  }
  if (!doubtful.empty() && additions.used.empty()) {
    opening.context.observer.note(fmt::format(
        "the classes are the folders; to take them from {} instead, give --label-column",
        list_some(doubtful)));
  }
  return additions;
}

}  // namespace flatout::inline data
