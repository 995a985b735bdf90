#include "data/sources/tables/table.h"

#include <algorithm>

#include "data/sources/names.h"

namespace flatout::inline data {

const std::string& Row::operator[](std::size_t column) const {
  static const std::string kNothing;
  return column < cells.size() ? cells[column] : kNothing;
}

// Stops at the delimiter or the line end that follows the cell.
std::string TableReader::read_cell(Row& row) {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  std::string cell;
  // A doubled quote ends one quoted run and starts the next.
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const std::size_t close = rest_.find('"', 1);
    row.has_open_quote = close == std::string_view::npos;
    const std::string_view quoted = rest_.substr(1, close - 1);
    if (!first) cell += '"';
    cell += quoted;
    line_ += std::ranges::count(quoted, '\n');
    rest_.remove_prefix(row.has_open_quote ? rest_.size() : close + 1);
  }
  const char stop = delimiter_ == kLastSpace ? '\n' : delimiter_ == kEverySpace ? ' ' : delimiter_;
  const auto* end = std::ranges::find_if(rest_, [&](char at) { return at == stop || at == '\n'; });
  cell.append(rest_.begin(), end);
  rest_.remove_prefix(end - rest_.begin());
  return std::string(trimmed(cell));
}

bool TableReader::read(Row& row) {
  row.cells.clear();
  while (row.cells.empty() && !rest_.empty()) {
    row.line = line_;
    for (bool more = true; more;) {
      row.cells.push_back(read_cell(row));
      more = !rest_.empty() && rest_.front() != '\n';
      if (!rest_.empty()) rest_.remove_prefix(1);
    }
    ++line_;
    if (const std::size_t gap = row[0].rfind(' ');
        delimiter_ == kLastSpace && gap != std::string::npos) {
      row.cells = {std::string(trimmed(row[0].substr(0, gap))), row[0].substr(gap + 1)};
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  return !row.cells.empty();
}

}  // namespace flatout::inline data
