#include "data/sources/manifest_layout.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <span>

#include "base/error.h"
#include "base/text_file.h"
#include "data/ignored_files.h"
#include "data/sources/names.h"

namespace flatout {
namespace {

constexpr std::size_t kSampledRows = 40;
constexpr std::size_t kMostColumns = 256;

// The first rows under one delimiter, and how much each column looks like images.
struct Reading {
  char delimiter = ',';
  std::vector<Row> rows;
  std::vector<int> scores{0};

  int best_score() const { return std::ranges::max(scores); }
};

Reading try_delimiter(std::string_view text, char delimiter, const ImageFinder& finder) {
  Reading reading{delimiter};
  TableReader reader(text, delimiter);
  for (Row row; reading.rows.size() < kSampledRows && reader.read(row);) {
    reading.rows.push_back(row);
    if (row.cells.size() < 2) continue;
    const std::size_t columns = std::min(row.cells.size(), kMostColumns);
    reading.scores.resize(std::max(reading.scores.size(), columns));
    for (std::size_t column = 0; column < columns; ++column) {
      const std::string path = finder.find(row[column]);
      if (!path.empty()) reading.scores[column] += finder.exists(path) ? 2 : 1;
    }
  }
  return reading;
}

// The column with the first of `titles` that the header has, ignoring case and separators.
std::optional<std::size_t> titled(const Row& header, std::initializer_list<const char*> titles) {
  for (const std::string_view title : titles) {
    for (std::size_t column = 0; column < header.cells.size(); ++column) {
      std::string plain = lower_case(header[column]);
      std::erase_if(plain, [](char at) { return at == ' ' || at == '_' || at == '-'; });
      if (plain == title) return column;
    }
  }
  return {};
}

std::size_t choose_image_column(const Reading& reading, const std::string& name) {
  const auto best = std::ranges::max_element(reading.scores);
  for (const Row& row : reading.rows) {
    const auto column = titled(row, {"path", "filepath", "filename", "file", "image", "id"});
    if (column && *column < reading.scores.size() && reading.scores[*column] == *best) {
      return *column;
    }
  }
  if (std::ranges::count(reading.scores, *best) > 1) {
    reject("{}, line {}: several columns name images; title the right one \"path\"", name,
           reading.rows[0].line);
  }
  return best - reading.scores.begin();
}

std::size_t choose_label_column(const ManifestLayout& layout, std::span<const Row> rows,
                                const std::string& name) {
  const auto known = titled(layout.header, {"label", "class", "classname", "labels", "category",
                                            "target", "labelname", "classid"});
  if (known && known != layout.image_column) return *known;
  std::vector<std::size_t> candidates;
  for (std::size_t column = 0; column < std::min(layout.columns, kMostColumns); ++column) {
    // An untitled column under a header holds row numbers.
    if (column == layout.image_column || column == layout.split_column ||
        column == layout.group_column ||
        (!layout.header.cells.empty() && layout.header[column].empty())) {
      continue;
    }
    if (std::ranges::any_of(rows, [&](const Row& row) { return !row[column].empty(); })) {
      candidates.push_back(column);
    }
  }
  if (candidates.size() != 1) {
    reject(
        "{}, line {}: {} columns could hold the class; add a header row that titles one "
        "\"label\"",
        name, layout.first_line, candidates.size());
  }
  return candidates[0];
}

}  // namespace

std::string_view ImageFinder::folder_of(std::string_view path) const {
  return path.starts_with('/') ? std::string_view() : folder_;
}

bool ImageFinder::exists(const std::string& path) const {
  std::error_code absent;
  return std::filesystem::is_regular_file(std::string(folder_of(path)) + path, absent);
}

std::string ImageFinder::find(std::string cell) const {
  if (cell.empty()) return {};
  // As written first: both are possible in a file's name.
  std::string respelled = as_utf8(cell);
  std::ranges::replace(respelled, '\\', '/');
  if (respelled != cell && !exists(cell)) cell = respelled;
  if (has_image_extension(cell) || exists(cell)) return cell;
  for (const char* extension : {".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".PNG", ".tif", ".tiff",
                                ".bmp", ".webp", ".gif"}) {
    if (exists(cell + extension)) return cell + extension;
  }
  return {};
}

ManifestLayout detect_layout(std::string_view text, const std::string& name,
                             const ImageFinder& finder, const std::string& group_title) {
  Reading reading;
  for (const char delimiter : {'\t', ',', ';', '|', ' '}) {
    if (delimiter == ' ' && reading.best_score() > 0) break;
    Reading other = try_delimiter(text, delimiter, finder);
    if (other.best_score() > reading.best_score()) reading = std::move(other);
  }
  if (reading.best_score() == 0) {
    reject(
        "{}: its first {} rows have no image with a class beside it; write rows like "
        "\"images/1.jpg,cat\", with paths relative to the file",
        name, kSampledRows);
  }
  ManifestLayout layout{.delimiter = reading.delimiter,
                        .image_column = choose_image_column(reading, name)};
  const auto first = std::ranges::find_if(reading.rows, [&](const Row& row) {
    return !finder.find(row[layout.image_column]).empty() &&
           (!row[0].starts_with('#') || finder.exists(row[layout.image_column]));
  });
  if (first == reading.rows.end()) reject("{}: every row is a comment; remove the \"#\"", name);
  layout.first_line = first->line;
  // Above the data come titles, and then perhaps the header, with a row of units below it.
  for (const Row& row : std::span(reading.rows.begin(), first)) {
    const bool has_header = titled(layout.header, {"label", "class"}).has_value();
    if (!has_header && row.cells.size() >= std::max<std::size_t>(first->cells.size(), 2)) {
      layout.header = row;
    }
  }
  layout.columns = std::max(layout.header.cells.size(), first->cells.size());
  layout.split_column = titled(layout.header, {"split", "set", "subset", "partition"});
  if (!group_title.empty()) {
    const std::vector<std::string>& titles = layout.header.cells;
    layout.group_column = std::ranges::find(titles, group_title) - titles.begin();
    if (layout.group_column == titles.size()) {
      reject("{} has no column \"{}\"; give --group-column one of: {}", name, group_title,
             list_some(titles));
    }
  }
  layout.label_column = choose_label_column(layout, std::span(first, reading.rows.end()), name);
  return layout;
}

}  // namespace flatout
