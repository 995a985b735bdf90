#include "data/sources/tables/manifest.h"

#include <filesystem>
#include <optional>

#include "base/error.h"
#include "data/sources/mounting.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/listed_images.h"
#include "data/sources/tables/name_finder.h"
#include "data/sources/tables/pixel_table.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

std::string above(const std::string& folder) {
  const std::string parent = fs::path(folder + "../").lexically_normal();
  return parent == "./" ? "" : with_slash(parent);
}

// Such a folder lies beside the images. From any other, a search above would reach unrelated data.
bool is_named_for_tables(const std::string& folder) {
  const std::string name = fs::absolute(folder + '.').lexically_normal().parent_path().filename();
  const std::vector<std::string> words = words_of(name);
  return !words.empty() &&
         is_one_of(words.back(),
                   {"meta", "metadata", "annotation", "annotations", "label", "labels", "list",
                    "lists", "split", "splits", "csv", "csvs", "tables", "sets", "manifests"});
}

Dataset read_listed(const TableText& table, const TableShape& shape, const ImageFinder& finder,
                    bool by_path, Opening& opening) {
  const ReadOptions& reading = opening.reading;
  const std::string group = opening.finds_groups() ? reading.group_column : "";
  LabelColumns columns =
      choose_columns(table, shape, finder,
                     {reading.label_column, group, opening.known_classes, reading.multi_label});
  if (!group.empty() && !opening.one_part)
    require_column(columns.titles, group, "--group-column", table.name);
  const bool by_column = reading.label_pattern.empty() || !reading.label_column.empty();
  if (!by_column || !opening.needs_labels) columns.labels.clear();
  if (by_column && opening.needs_labels) {
    if (columns.labels.empty() && !reading.label_column.empty())
      require_column(columns.titles, reading.label_column, "--label-column", table.name);
    if (columns.labels.empty()) reject("{}", columns.doubt);
  }
  const bool is_strict = by_path && reading.label_column.empty() && !table.was_json;
  const ListedImages listed = read_rows(
      table, shape, columns, finder,
      {Part::none, opening.known_classes, reading.label_pattern, is_strict, reading.multi_label});
  const bool never_repeat =
      listed.images.size() >= 20 && 10 * listed.labels.all().size() >= 9 * listed.images.size();
  const bool is_suspect =
      !by_path || (never_repeat && !shape.header.cells.empty() && !opening.one_part);
  if (!columns.labels.empty() && columns.sureness == LabelColumns::Sureness::unlikely &&
      is_suspect && !listed.has_tags) {
    reject("{}: its column {} does not look like classes; if it is, give --label-column {}",
           table.name, columns.label_names(), shell_word(columns.label_names()));
  }
  FileParts parts(opening.files);
  if (opening.needs_labels) {
    listed.add_all_to(parts, opening.ignored);
  } else {
    for (const SkippedFile& row : listed.lost) opening.ignored.add_lost(row.path, row.reason);
    for (const ListedImages::Image& image : listed.images) listed.add_to(parts, image, "");
  }
  if (parts.empty()) reject("{} lists no image with a class; add the labels", table.name);
  const bool is_plain = columns.labels.empty() || columns.titles.size() <= 2;
  return dataset_of_parts(is_plain ? "label table" : "label table, " + columns.describe(),
                          parts.sources());
}

}  // namespace

std::string images_folder(const std::string& beside, Opening& opening) {
  const std::string& given = opening.reading.images;
  for (const std::string& path : {given, (fs::path(beside) / given).native()}) {
    mount_archives_in(path, opening);
    if (opening.files.is_folder(path)) return with_slash(path);
  }
  reject("--images {} is not a folder; give the folder or the zip that holds the images", given);
}

Dataset open_manifest(const std::string& path, Opening& opening) {
  const TableText table = read_table(path, opening.files);
  if (is_pixel_table(table)) return open_pixel_tables({path}, opening);
  const std::string own = with_slash(fs::path(path).parent_path());
  std::vector<std::string> bases;
  if (!opening.reading.images.empty()) bases.push_back(images_folder(own, opening));
  // The same flags also reach the validation data, whose images may lie elsewhere.
  if (bases.empty() || opening.one_part) {
    bases.push_back(own);
    if (is_named_for_tables(own)) bases.push_back(above(own));
  }
  std::optional<std::pair<PathFinder, TableShape>> partly_found;
  for (const std::string& base : bases) {
    PathFinder by_path(opening.files, base);
    const std::optional<TableShape> shape = detect_shape(table, by_path);
    if (shape && shape->mostly_found() && (base == own || shape->found == shape->sampled.size())) {
      return read_listed(table, *shape, by_path, base == own, opening);
    }
    if (shape && shape->found > 0 && !partly_found) partly_found.emplace(by_path, *shape);
    IgnoredFiles unrelated;
    FolderTree tree(base, opening, unrelated);
    const ImageIndex index(tree.root());
    NameFinder by_name(index, opening.files, path, part_of_file(path));
    if (const auto named = detect_shape(table, by_name); named && named->mostly_found()) {
      return read_listed(table, *named, by_name, false, opening);
    }
  }
  if (partly_found)
    return read_listed(table, partly_found->second, partly_found->first, true, opening);
  for (std::string& base : bases) base = base.empty() ? "./" : base;
  reject(
      "{}: its first rows have no image with a class beside it. They were tried as paths and as "
      "names in {}; give the images' folder with --images, or write rows like \"images/1.jpg,cat\"",
      path, list_some(bases));
}

}  // namespace flatout::inline data
