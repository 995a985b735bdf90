#include "data/sources/tables/label_texts.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text_file.h"
#include "data/sources/label_pattern.h"
#include "data/sources/names.h"
#include "data/sources/tables/tag_cells.h"
#include "data/tags.h"

namespace flatout::inline data {
namespace {

void join_spellings_of_numbers(std::vector<std::string>& texts, const LabelRules& rules) {
  if (rules.keeps_decimals && rules.known.empty() &&
      std::ranges::all_of(texts, [](const std::string& text) { return text.ends_with(".0"); }))
    return;
  // Versions such as "1.0" and "1.5" are names.
  const bool has_fractions = std::ranges::any_of(texts, [](const std::string& text) {
    return whole_number_in(text).empty() && text.find('.') != std::string::npos;
  });
  const std::set<std::string> spelled(texts.begin(), texts.end());
  for (std::string& text : texts) {
    const std::string number = whole_number_in(text);
    if (number.empty() || rules.known.contains(text)) continue;
    if (rules.known.contains(number + ".0")) {
      text = number + ".0";
    } else if (!has_fractions || spelled.contains(number)) {
      text = number;
    }
  }
}

}  // namespace

std::int32_t LabelTexts::add(std::string_view text) {
  if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
  texts_.push_back(as_utf8(text));
  return numbers_.emplace(text, texts_.size() - 1).first->second;
}

void LabelTexts::settle(const LabelRules& rules) {
  numbers_.clear();
  if (!rules.pattern.empty()) {
    const LabelPattern pattern(rules.pattern);
    for (std::string& text : texts_) text = pattern.find_in(text);
    return;
  }
  // Among words, "None" is a usual class.
  const bool are_numbers = std::ranges::all_of(texts_, [](const std::string& text) {
    return text.empty() || text == "[]" || text == "None" || means_missing(text) ||
           !whole_number_in(text).empty();
  });
  for (std::string& text : texts_) {
    if ((means_missing(text) || (are_numbers && text == "None")) && !rules.known.contains(text))
      text.clear();
  }
  const std::optional<char> separator = tag_separator(texts_, rules);
  for (std::string& text : texts_) {
    if (!separator && text == "[]") text.clear();
  }
  join_spellings_of_numbers(texts_, rules);
  for (std::string& text : texts_) {
    if (!separator || text.empty()) continue;
    text = tag_set_id(rules.known.contains(text) ? std::set{text} : tags_in_cell(text, *separator));
  }
}

void LabelTexts::make_plain() {
  numbers_.clear();
  for (std::string& text : texts_) text = shown_label(text);
}

bool means_missing(std::string_view text) {
  return is_one_of(text, {"NA",      "N/A",   "n/a",    "<NA>",   "#NA",   "#N/A",   "#NV",
                          "nan",     "-nan",  "NaN",    "NAN",    "null",  "NULL",   "\\N",
                          "#VALUE!", "#REF!", "#NAME?", "#NULL!", "#NUM!", "#DIV/0!"});
}

std::string whole_number_in(std::string_view text) {
  if (text.find("e+") != std::string_view::npos || text.find("E+") != std::string_view::npos) {
    double value = 0.5;
    const char* end = std::from_chars(text.begin(), text.end(), value).ptr;
    // A longer one is an id that a spreadsheet has rounded.
    return end == text.end() && std::abs(value) < 1e6 && value == std::floor(value)
               ? std::to_string(static_cast<int>(value))
               : "";
  }
  const std::size_t point = text.find('.');
  const std::string_view whole = text.substr(0, point);
  // "1.000" may be a thousand.
  const bool is_whole = point == std::string_view::npos ||
                        is_one_of(text.substr(point), {".0", ".00", ".0000", ".000000"});
  return std::string(is_whole && is_number(whole.substr(whole.starts_with('-') ? 1 : 0)) ? whole
                                                                                         : "");
}

}  // namespace flatout::inline data
