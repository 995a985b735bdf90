#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flatout {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;  // trimmed, and without empty ones at the end
  bool has_open_quote = false;     // a quote is never closed, so the row took the rest of the text

  // Empty beyond the last.
  const std::string& operator[](std::size_t column) const;
};

// Reads delimited text with the quoting of RFC 4180, and passes over blank rows. With a space as
// the delimiter, only a row's last space divides it.
class TableReader {
 public:
  TableReader(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  bool read(Row& row);

 private:
  std::string read_cell(Row& row);

  std::string_view rest_;
  char delimiter_;
  std::int64_t line_ = 1;
};

}  // namespace flatout
