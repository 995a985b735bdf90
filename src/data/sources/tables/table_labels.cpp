#include "data/sources/tables/table_labels.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "data/sources/folders.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/placements.h"
#include "data/tags.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

using Sureness = LabelColumns::Sureness;

bool is_held_out(Part part) { return part == Part::validation || part == Part::test; }

class TableLabels {
 public:
  TableLabels(FoundTables& found, Opening& opening)
      : found_(found),
        opening_(opening),
        wishes_(wishes_of(opening)),
        by_name_(!opening.reading.label_pattern.empty() && opening.reading.label_column.empty()) {}

  Dataset open(const Homes& homes) {
    for (FoundTable& table : found_.tables) weigh(table, wishes_);
    const std::vector<FoundTable*> main = choose_main();
    if (main.empty()) return {};
    for (const FoundTable* table : main) take(*table, read(*table));
    const std::size_t main_count = taken_.size();
    for (const ListedImages& listed : taken_) {
      for (const std::string& label : listed.labels.all()) {
        for (const std::string& tag : tags_of(label)) wishes_.known_classes.insert(tag);
      }
      if (listed.has_tags) wishes_.multi_label = true;
    }
    wishes_.known_classes.erase("");
    Placements placements;
    for (FoundTable& table : found_.tables) {
      if (std::ranges::find(main, &table) != main.end()) continue;
      const bool has_own_labels =
          is_held_out(table.part) && table.part != main[0]->part && take_held_out(table, *main[0]);
      // One table may have all the labels, and plain lists the parts.
      if (has_own_labels || table.part == Part::none ||
          table.columns.sureness != Sureness::no_labels || main[0]->part != Part::none)
        continue;
      placements.add(read(table));
    }
    FileParts parts(opening_.files);
    for (std::size_t index = 0; index < taken_.size(); ++index) {
      ListedImages& listed = taken_[index];
      if (index < main_count && main[0]->part == Part::none) place(listed, placements, main_count);
      listed.add_all_to(parts, opening_.ignored);
    }
    add_held_out_folders(homes, parts);
    name_unlisted();
    std::vector<std::string> names;
    for (const ListedImages& listed : taken_) names.push_back(listed.table);
    return parts.empty() ? Dataset()
                         : dataset_of_parts(fmt::format("labels from {} ({})", list_some(names),
                                                        by_name_ ? "the names that it lists"
                                                                 : main[0]->columns.describe()),
                                            parts.sources());
  }

 private:
  struct Seen {
    std::size_t table;
    std::int32_t label;
  };

  void weigh(FoundTable& table, const ColumnWishes& wishes) const {
    table.weigh(opening_.files, wishes);
    if (!by_name_) return;
    table.columns.labels.clear();
    table.columns.sureness = Sureness::sure;
  }

  ListedImages read(const FoundTable& table) const {
    return table.read(wishes_, opening_.reading.label_pattern);
  }

  // The tables with the best claim to label the training images.
  std::vector<FoundTable*> choose_main() const {
    const auto claim = [](const FoundTable& table) {
      const Sureness sureness = table.columns.sureness;
      return std::tuple(sureness != Sureness::no_labels && !is_held_out(table.part),
                        sureness == Sureness::unlikely ? 0 : 1, sureness, table.part == Part::train,
                        table.part == Part::validation);
    };
    if (found_.tables.empty()) return {};
    std::vector<FoundTable*> labelled;
    for (FoundTable& table : found_.tables) {
      if (table.columns.sureness != Sureness::no_labels) labelled.push_back(&table);
    }
    if (labelled.empty()) {
      const FoundTable& first = found_.tables[0];
      if (!wishes_.label.empty())
        require_column(first.columns.titles, wishes_.label, "--label-column", first.path);
      return {};
    }
    const FoundTable& best =
        *std::ranges::max(labelled, {}, [&](const FoundTable* table) { return claim(*table); });
    if (best.columns.sureness == Sureness::doubtful) reject("{}", best.columns.doubt);
    if (best.columns.sureness == Sureness::unlikely) {
      reject(
          "{}: its column {} does not look like classes; if it is, give --label-column {}, and if "
          "the names hold the labels, --label-column none",
          best.path, best.columns.label_names(), shell_word(best.columns.label_names()));
    }
    if (!wishes_.group.empty() && !opening_.one_part)
      require_column(best.columns.titles, wishes_.group, "--group-column", best.path);
    std::erase_if(labelled, [&](const FoundTable* table) { return claim(*table) != claim(best); });
    return labelled;
  }

  // Tables for one part may each cover some folders, or be copies. Otherwise they are rivals.
  void take(const FoundTable& table, ListedImages listed) {
    std::size_t repeats = 0;
    const ListedImages* other = nullptr;
    for (const ListedImages::Image& image : listed.images) {
      const auto seen = seen_.find(image.key);
      if (seen == seen_.end()) continue;
      const ListedImages& earlier = taken_[seen->second.table];
      const std::string& label = earlier.labels[seen->second.label];
      if (label != listed.label_of(image) && !label.empty() && !listed.label_of(image).empty()) {
        reject("{} lists {} as \"{}\", and {} as \"{}\"; give the right table as DATA",
               earlier.table, listed.path_of(image), shown_label(label), table.path,
               shown_label(listed.label_of(image)));
      }
      if (parts_[seen->second.table] != table.part) continue;
      other = &earlier;
      ++repeats;
    }
    if (other != nullptr && repeats == listed.images.size() && repeats == other->images.size())
      return;
    if (other != nullptr)
      reject(
          "{} and {} both label the images, and list different ones; give the right table as DATA",
          other->table, table.path);
    for (const ListedImages::Image& image : listed.images)
      seen_[image.key] = {taken_.size(), image.label};
    parts_.push_back(table.part);
    taken_.push_back(std::move(listed));
  }

  // A contest's test table has every column of the training table but the labels.
  bool take_held_out(FoundTable& table, const FoundTable& main) {
    ColumnWishes wishes = wishes_;
    if (!main.shape.header.cells.empty() && wishes.label.empty())
      wishes.label = main.columns.label_names();
    weigh(table, wishes);
    if (table.columns.sureness == Sureness::no_labels && wishes_.label.empty()) {
      weigh(table, wishes_);
      const std::vector<std::size_t>& labels = table.columns.labels;
      const bool is_other_column =
          labels.size() == 1 && !table.columns.titles[labels[0]].empty() &&
          std::ranges::count(main.columns.titles, table.columns.titles[labels[0]]) > 0;
      if (is_other_column || table.columns.sureness == Sureness::doubtful) return false;
    }
    if (table.columns.sureness == Sureness::no_labels) return false;
    ListedImages listed = read(table);
    if (!has_true_labels(listed, table.part, wishes_.known_classes)) return false;
    take(table, std::move(listed));
    return true;
  }

  // For a table of all the images, beside others that hold some of them out.
  void place(ListedImages& listed, const Placements& placements, std::size_t main_count) const {
    std::erase_if(listed.images, [&](ListedImages::Image& image) {
      const std::optional<Part> part = placements.part_of(image.key);
      if (part && placements.give_parts()) image.part = *part;
      return seen_.at(image.key).table >= main_count;
    });
  }

  // A table may label the training images alone, while others lie in folders of the same classes.
  void add_held_out_folders(const Homes& homes, FileParts& parts) const {
    const auto is_known = [&](const Folder* folder) {
      return wishes_.known_classes.contains(folder->name);
    };
    for (const auto& [part, of_part] : homes.parts) {
      if (!is_held_out(part) || &of_part == &homes.main() || !homes.has_classes(part) ||
          parts.sources().contains(part))
        continue;
      if (std::ranges::all_of(of_part, [&](const Home& home) {
            return std::ranges::all_of(home.classes, is_known);
          })) {
        add_class_folders(of_part, part, {}, opening_, parts);
      }
    }
  }

  void name_unlisted() const {
    for (const Folder& folder : found_.images().all()) {
      std::vector<std::string> unlisted;
      folder.for_each_image([&](std::string_view name) {
        std::string path = folder.path + std::string(name);
        if (!seen_.contains(path_key(path))) unlisted.push_back(std::move(path));
      });
      const bool is_expected =
          folder.holds_masks || folder.may_hold_masks || folder.part == Part::test;
      for (const std::string& path : unlisted) {
        if (is_expected) opening_.ignored.add(path, "mask, or test image without a class");
        if (!is_expected) opening_.ignored.add_lost(path, "image that no table labels");
      }
    }
  }

  FoundTables& found_;
  Opening& opening_;
  ColumnWishes wishes_;
  bool by_name_;
  std::vector<ListedImages> taken_;
  std::vector<Part> parts_;  // of those
  std::unordered_map<std::uint64_t, Seen> seen_;
};

}  // namespace

Dataset open_by_tables(FoundTables& found, const Homes& homes, Opening& opening) {
  return TableLabels(found, opening).open(homes);
}

}  // namespace flatout::inline data
