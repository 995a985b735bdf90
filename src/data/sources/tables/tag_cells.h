#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/sources/tables/label_texts.h"

// Cells that list several labels, such as "sea,sunset".
namespace flatout::inline data {

// What parts the labels in a column with these distinct texts. Unset if each cell is one name.
// Rejects a column that may be either, unless --multi-label has decided.
std::optional<char> tag_separator(const std::vector<std::string>& texts, const LabelRules& rules);

// The cell may be in brackets, and its labels in quotes.
std::set<std::string> tags_in_cell(std::string_view cell, char separator);

}  // namespace flatout::inline data
