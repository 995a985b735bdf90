#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline data {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;  // trimmed, and without empty ones at the end
  bool has_open_quote = false;     // a quote is never closed, so the row took the rest of the text

  // Empty beyond the last.
  const std::string& operator[](std::size_t column) const;
};

// Reads delimited text with the quoting of RFC 4180, and passes over blank rows.
class TableReader {
 public:
  // Delimiters for lists that have none but spaces.
  static constexpr char kLastSpace = ' ';
  static constexpr char kEverySpace = '\0';

  TableReader(std::string_view text, char delimiter, std::int64_t first_line = 1)
      : rest_(text), delimiter_(delimiter), line_(first_line) {}

  bool read(Row& row);

 private:
  std::string read_cell(Row& row);

  std::string_view rest_;
  char delimiter_;
  std::int64_t line_;
};

}  // namespace flatout::inline data
