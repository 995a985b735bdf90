#include "data/sources/tables/columns.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text_file.h"
#include "data/ignored_files.h"
#include "data/sources/folder_groups.h"
#include "data/sources/tables/label_texts.h"

namespace flatout::inline data {
namespace {

std::string plain_title(std::string_view title) {
  std::string plain = lower_case(as_utf8(title));
  std::erase_if(plain, [](char at) { return at == ' ' || at == '_' || at == '-' || at == '#'; });
  return plain;
}

}  // namespace

std::optional<std::size_t> column_titled(const std::vector<std::string>& titles,
                                         std::initializer_list<std::string_view> wanted) {
  for (const std::string_view title : wanted) {
    const auto found = std::ranges::find(titles, title, plain_title);
    if (found != titles.end()) return found - titles.begin();
  }
  return {};
}

std::optional<std::size_t> label_title_in(const std::vector<std::string>& titles) {
  return column_titled(titles, {"label", "class", "classname", "labels", "category", "target",
                                "labelname", "classid"});
}

std::optional<std::size_t> split_title_in(const std::vector<std::string>& titles) {
  return column_titled(titles, {"split", "set", "subset", "partition", "usage"});
}

std::optional<std::size_t> column_called(const std::vector<std::string>& titles,
                                         std::string_view given) {
  if (const auto exact = std::ranges::find(titles, given); exact != titles.end())
    return exact - titles.begin();
  std::size_t number = 0;
  if (is_number(given)) std::from_chars(given.data(), given.data() + given.size(), number);
  if (number >= 1 && number <= titles.size()) return number - 1;
  const std::string plain = plain_title(given);
  return plain.empty() ? std::nullopt : column_titled(titles, {plain});
}

std::size_t require_column(const std::vector<std::string>& titles, std::string_view given,
                           std::string_view flag, const std::string& table) {
  if (const auto column = column_called(titles, given)) return *column;
  std::vector<std::string> names;
  for (std::size_t column = 0; column < titles.size(); ++column)
    names.push_back(name_of_column(titles, column));
  reject("{} has no column \"{}\"; give {} one of: {}", table, given, flag, list_some(names));
}

std::optional<std::size_t> group_column_of(const std::vector<std::string>& titles,
                                           const std::string& table, const Opening& opening) {
  const std::string& given = opening.reading.group_column;
  if (given.empty() || !opening.finds_groups()) return {};
  if (opening.one_part || part_of_file(table) == Part::test) return column_called(titles, given);
  return require_column(titles, given, "--group-column", table);
}

std::string name_of_column(const std::vector<std::string>& titles, std::size_t column) {
  return titles[column].empty() ? std::to_string(column + 1) : as_utf8(titles[column]);
}

std::uint64_t group_in_cell(std::string_view cell) {
  if (cell.empty() || means_missing(cell)) return 0;
  const std::string number = whole_number_in(cell);
  return group_named(number.empty() ? cell : number);
}

Part part_in_cell(std::string_view cell) {
  const PartName name = part_in_name(cell);
  // A contest shows the score on its public test images while the models are being chosen.
  if (name.part == Part::test && name.rest == "public") return Part::validation;
  return name.rest.empty() || name.rest == "private" ? name.part : Part::none;
}

}  // namespace flatout::inline data
