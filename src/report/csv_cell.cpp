#include "report/csv_cell.h"

#include <algorithm>
#include <array>

#include "flatout/text.h"

namespace flatout::inline report {
namespace {

bool starts_formula(std::string_view text) {
  // East Asian spreadsheets also take the full-width signs.
  constexpr std::array kSigns{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(kSigns, [&](const char* sign) { return text.starts_with(sign); });
}

bool is_negative_integer(std::string_view text) {
  return text.size() > 1 && text[0] == '-' &&
         text.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

}  // namespace

std::string text_cell(std::string_view bytes) {
  const auto is_plain = [](unsigned char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != ',' && letter != ';';
  };
  if (std::ranges::all_of(bytes, is_plain) && !starts_formula(bytes)) return std::string(bytes);
  std::string text = printable(bytes);
  if (is_negative_integer(text)) return text;
  std::string cell;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // Where the comma is the decimal sign, spreadsheets start a new cell at a semicolon.
    const bool may_start_cell = at == 0 || text[at - 1] == ';';
    if (may_start_cell && starts_formula(std::string_view(text).substr(at))) cell += '\'';
    if (text[at] == '"') cell += '"';
    cell += text[at];
  }
  return cell.find_first_of("\",;") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace flatout::inline report
