#include "data/sources/tables/found_tables.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/manifest.h"

namespace flatout::inline data {
namespace {

constexpr std::size_t kMostTables = 256;
// A folder with more holds one for each image.
constexpr std::size_t kMostTablesInAFolder = 40;
constexpr int kDeepestTable = 6;

// A contest's template and a model's output have the form of labels.
bool may_hold_labels(std::string_view name) {
  return is_table_name(name) && std::ranges::none_of(words_of(name), [](const std::string& word) {
           return word.find("submi") != std::string::npos ||
                  is_one_of(word, {"readme", "license", "licence", "pred", "preds", "prediction",
                                   "predictions", "results"});
         });
}

// The highest levels first, and each level whole or not at all.
std::vector<std::pair<std::string, Part>> tables_below(const Folder& root) {
  std::map<int, std::vector<std::pair<std::string, Part>>> levels;
  for (const Folder& folder : root.all()) {
    if (folder.depth > kDeepestTable || folder.other_files == 0) continue;
    std::vector<std::string> paths = folder.files(may_hold_labels);
    if (paths.size() > kMostTablesInAFolder)
      std::erase_if(paths, [](const std::string& path) { return extension_of(path) == "txt"; });
    if (paths.size() > kMostTablesInAFolder) continue;
    for (const std::string& path : paths) {
      const Part named = part_of_file(path);
      levels[folder.depth].emplace_back(path, named == Part::none ? folder.part : named);
    }
  }
  std::vector<std::pair<std::string, Part>> tables;
  for (const auto& [depth, level] : levels) {
    if (tables.size() + level.size() > kMostTables) break;
    tables.insert(tables.end(), level.begin(), level.end());
  }
  return tables;
}

}  // namespace

void FoundTable::weigh(const DataFiles& files, const ColumnWishes& wishes) {
  if (text.name.empty()) text = read_table(path, files);
  // Later lines may have brought more keys.
  if (text.was_json) {
    text.rows(',').read(shape.header);
    shape.columns = shape.header.cells.size();
  }
  columns = choose_columns(text, shape, *finder, wishes);
}

ListedImages FoundTable::read(const ColumnWishes& wishes, const std::string& pattern) const {
  return read_rows(text, shape, columns, *finder,
                   {part, wishes.known_classes, pattern, false, wishes.multi_label});
}

FoundTables::FoundTables(const Folder& root, Opening& opening) : root_(root) {
  if (opening.reading.label_column == "none" || (root.images == 0 && root.containers > 0)) return;
  const auto candidates = tables_below(root);
  if (candidates.empty()) return;
  if (!opening.reading.images.empty())
    images_ =
        std::make_unique<FolderTree>(images_folder(root.path, opening), opening, opening.ignored);
  index_.emplace(images());
  for (const auto& [path, part] : candidates) {
    const auto finder = std::make_shared<NameFinder>(*index_, opening.files, path, part);
    std::optional<TableShape> shape;
    try {
      shape = detect_shape(read_table_start(path, opening.files), *finder);
    } catch (const InputError& error) {
      if (fault.empty() && extension_of(path) != "txt") fault = error.what();
    }
    // A file of boxes for the one image of its name may start with a number that names another.
    const bool is_too_short =
        shape && shape->mostly_found() && shape->header.cells.empty() &&
        std::ranges::count(shape->sampled, shape->sampled[0]) == std::ssize(shape->sampled);
    if (shape && !is_too_short && shape->mostly_found() &&
        !column_titled(shape->header.cells,
                       {"probability1", "probability", "prediction", "predicted"})) {
      tables.push_back({path, part, finder, std::move(*shape)});
    } else {
      unmatched.push_back(path);
    }
  }
  if (std::ranges::find(tables, Part::validation, &FoundTable::part) == tables.end()) return;
  std::erase_if(tables, [&](const FoundTable& table) {
    return lower_case(table.path).find("trainval", table.path.rfind('/') + 1) != std::string::npos;
  });
}

ColumnWishes wishes_of(const Opening& opening) {
  return {opening.reading.label_column, opening.finds_groups() ? opening.reading.group_column : "",
          opening.known_classes, opening.reading.multi_label};
}

}  // namespace flatout::inline data
