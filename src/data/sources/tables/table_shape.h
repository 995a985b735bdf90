#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/tables/image_finder.h"
#include "data/sources/tables/table.h"

namespace flatout::inline data {

// CSV, TSV, JSON Lines or a plain list.
struct TableText {
  std::string name;  // its path
  std::string text;  // JSON Lines has been turned into CSV
  bool was_json = false;

  TableReader rows(char delimiter) const { return {text, delimiter, was_json ? 0 : 1}; }
};

bool is_table_name(std::string_view name);
TableText read_table(const std::string& path, const DataFiles& files);
// Enough of it for `detect_shape`.
TableText read_table_start(const std::string& path, const DataFiles& files);

// How a table of images is written, as told by its first rows.
struct TableShape {
  char delimiter = ',';
  Row header;  // no cells if there is none
  std::int64_t first_line = 0;
  std::size_t columns = 0;
  std::size_t image_column = 0;
  std::vector<std::string> sampled;  // the image column's first cells
  std::size_t found = 0;             // how many of them name a file that exists

  bool mostly_found() const { return found > 0 && 2 * found >= sampled.size(); }
  // False for the rows above the data, repeated headers and comments.
  bool holds_data(const Row& row, const ImageFinder& finder) const;
};

// Nothing if no column names images. Lets the finder learn from that column.
std::optional<TableShape> detect_shape(const TableText& table, ImageFinder& finder);

}  // namespace flatout::inline data
