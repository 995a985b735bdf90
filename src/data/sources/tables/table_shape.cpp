#include "data/sources/tables/table_shape.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/error.h"
#include "data/sources/tables/columns.h"
#include "data/sources/tables/json_lines.h"

namespace flatout::inline data {
namespace {

constexpr std::int64_t kLargestTable = 4'000'000'000;
constexpr std::size_t kSampledRows = 40;
constexpr std::size_t kMostImageColumns = 256;

TableText as_table(const std::string& path, std::string text) {
  if (!is_one_of(extension_of(path), {"jsonl", "ndjson", "json"})) return {path, std::move(text)};
  return {path, json_lines_as_csv(text, path), true};
}

// The first rows under one delimiter, and how much each column looks like images.
struct Reading {
  char delimiter = ',';
  std::vector<Row> rows;
  std::vector<int> scores{0};

  int best_score() const { return std::ranges::max(scores); }
};

Reading try_delimiter(const TableText& table, char delimiter, std::size_t fewest_cells,
                      const ImageFinder& finder) {
  Reading reading{delimiter};
  TableReader reader = table.rows(delimiter);
  // Labels such as 0 and 1 may name images too, but only a few different ones.
  std::set<std::pair<std::size_t, std::string>> seen;
  for (Row row; reading.rows.size() < kSampledRows && reader.read(row);) {
    reading.rows.push_back(row);
    if (row.cells.size() < fewest_cells) continue;
    const std::size_t columns = std::min(row.cells.size(), kMostImageColumns);
    reading.scores.resize(std::max(reading.scores.size(), columns));
    for (std::size_t column = 0; column < columns; ++column) {
      if (!seen.emplace(column, row[column]).second) continue;
      const FoundImage image = finder.find(row[column], Part::none, "");
      if (!image.path.empty()) reading.scores[column] += finder.exists(image) ? 2 : 1;
    }
  }
  return reading;
}

Reading choose_reading(const TableText& table, const ImageFinder& finder) {
  Reading reading;
  if (!table.was_json) {
    for (const char delimiter :
         {'\t', ',', ';', '|', TableReader::kLastSpace, TableReader::kEverySpace}) {
      const bool is_space =
          delimiter == TableReader::kLastSpace || delimiter == TableReader::kEverySpace;
      if (is_space && reading.best_score() > 0) break;
      Reading other = try_delimiter(table, delimiter, 2, finder);
      if (other.best_score() > reading.best_score()) reading = std::move(other);
    }
  }
  return reading.best_score() > 0 ? reading : try_delimiter(table, ',', 1, finder);
}

std::optional<std::size_t> image_title_in(const std::vector<std::string>& titles) {
  return column_titled(titles, {"path", "filepath", "filename", "file", "image", "imagepath",
                                "imagename", "imageid", "img", "video", "videopath", "clip", "id"});
}

std::size_t choose_image_column(const Reading& reading, const std::string& name) {
  const int best = reading.best_score();
  for (const Row& row : reading.rows) {
    const auto column = image_title_in(row.cells);
    if (column && *column < reading.scores.size() && reading.scores[*column] == best)
      return *column;
  }
  std::vector<std::size_t> tied;
  std::vector<std::size_t> spelled_out;
  for (std::size_t column = 0; column < reading.scores.size(); ++column) {
    if (reading.scores[column] != best) continue;
    tied.push_back(column);
    const std::string& cell = reading.rows.back()[column];
    if (has_image_extension(cell) && !mentions_masks(cell)) spelled_out.push_back(column);
  }
  if (tied.size() == 1) return tied[0];
  if (spelled_out.size() == 1) return spelled_out[0];
  reject("{}, line {}: several columns name images; title the right one \"path\"", name,
         reading.rows[0].line);
}

// Above the data come titles, and then perhaps the header, with a row of units below it.
Row choose_header(std::span<const Row> above, std::size_t columns) {
  const auto has_number = [](const Row& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      return is_number(cell) || has_image_extension(cell);
    });
  };
  Row header;
  for (const Row& row : above) {
    if (label_title_in(header.cells) || image_title_in(header.cells)) break;
    if (row.cells.size() < std::max<std::size_t>(columns, 2) || has_image_extension(row[0]))
      continue;
    // The first rows of data may name images that are missing.
    if (header.cells.empty() || has_number(header) || !has_number(row) ||
        label_title_in(row.cells) || image_title_in(row.cells))
      header = row;
  }
  return header;
}

}  // namespace

bool is_table_name(std::string_view name) {
  return is_one_of(extension_of(name), {"csv", "tsv", "txt", "jsonl", "ndjson"});
}

TableText read_table(const std::string& path, const DataFiles& files) {
  return as_table(path, files.read_text(path, kLargestTable));
}

TableText read_table_start(const std::string& path, const DataFiles& files) {
  return as_table(path, files.read_first_lines(path));
}

bool TableShape::holds_data(const Row& row, const ImageFinder& finder) const {
  if (row.line < first_line || row.cells == header.cells) return false;
  return !row[0].starts_with('#') || finder.exists(finder.find(row[image_column], Part::none, ""));
}

std::optional<TableShape> detect_shape(const TableText& table, ImageFinder& finder) {
  const Reading reading = choose_reading(table, finder);
  // Any column of small numbers matches a few images by chance.
  if (reading.best_score() == 0 || 6 * reading.best_score() < std::ssize(reading.rows)) return {};
  if (std::ranges::count(reading.scores, reading.best_score()) > 2 &&
      reading.best_score() < std::ssize(reading.rows))
    return {};
  TableShape shape{.delimiter = reading.delimiter,
                   .image_column = choose_image_column(reading, table.name)};
  const auto first = std::ranges::find_if(reading.rows, [&](const Row& row) {
    const FoundImage image = finder.find(row[shape.image_column], Part::none, "");
    // A title such as "video" may be the name of a folder too, which could pass for a clip.
    const bool is_header = image_title_in({row[shape.image_column]}) && label_title_in(row.cells);
    return row.line > 0 && !is_header && !image.path.empty() &&
           (!row[0].starts_with('#') || finder.exists(image));
  });
  if (first == reading.rows.end()) return {};
  shape.first_line = first->line;
  shape.header = table.was_json ? reading.rows[0]
                                : choose_header({reading.rows.begin(), first}, first->cells.size());
  shape.columns = std::max(shape.header.cells.size(), first->cells.size());
  for (const Row& row : reading.rows) {
    const bool is_missing =
        !shape.header.cells.empty() && row.line > shape.header.line && row.line < shape.first_line;
    if (is_missing || shape.holds_data(row, finder))
      shape.sampled.push_back(row[shape.image_column]);
  }
  finder.learn_from(shape.sampled);
  shape.found = std::ranges::count_if(shape.sampled, [&](const std::string& cell) {
    return finder.exists(finder.find(cell, Part::none, ""));
  });
  return shape;
}

}  // namespace flatout::inline data
