#include "data/sources/tables/label_texts.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text_file.h"
#include "data/sources/label_pattern.h"
#include "data/sources/names.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

std::vector<std::string_view> tags_in(std::string_view text, char separator) {
  constexpr std::string_view kWrapping = " []()'\"";
  std::vector<std::string_view> tags;
  while (!text.empty()) {
    std::string_view tag = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(tag.size() + 1, text.size()));
    tag.remove_prefix(std::min(tag.find_first_not_of(kWrapping), tag.size()));
    tag = tag.substr(0, tag.find_last_not_of(kWrapping) + 1);
    if (!tag.empty()) tags.push_back(tag);
  }
  return tags;
}

// "tiger shark" and "Smith, Ann" are names. Tags give themselves away by being recombined: most
// compounds consist wholly of pieces that other labels have too, in varying places. Returns such a
// compound, or nothing.
std::string_view combination_among(const std::set<std::string_view>& labels, char separator) {
  struct Use {
    std::size_t labels = 0;
    bool first = false;
    bool later = false;
  };
  std::map<std::string_view, Use> uses;
  for (const std::string_view label : labels) {
    const std::vector<std::string_view> tags = tags_in(label, separator);
    if (tags.size() > 1 && label.starts_with('[') && label.ends_with(']') && separator != ' ')
      return label;
    for (std::size_t place = 0; place < tags.size(); ++place) {
      Use& use = uses[tags[place]];
      ++use.labels;
      (place == 0 ? use.first : use.later) = true;
    }
  }
  std::size_t compounds = 0;
  std::vector<std::string_view> recombined;
  for (const std::string_view label : labels) {
    const std::vector<std::string_view> tags = tags_in(label, separator);
    if (tags.size() < 2) continue;
    ++compounds;
    if (std::ranges::all_of(tags, [&](std::string_view tag) { return uses[tag].labels > 1; }))
      recombined.push_back(label);
  }
  const bool moves = std::ranges::any_of(
      uses, [](const auto& use) { return use.second.first && use.second.later; });
  const bool is_in_names =
      separator == ' ' || separator == '/' || separator == '+' || separator == '&';
  const bool are_tags = moves && !recombined.empty() && 2 * recombined.size() >= compounds &&
                        (!is_in_names || uses.size() < labels.size());
  return are_tags ? recombined[0] : "";
}

void refuse_tags(const std::vector<std::string>& texts, const LabelRules& rules) {
  std::set<std::string_view> labels(texts.begin(), texts.end());
  labels.erase("");
  for (const char separator : {'|', ';', ',', ' ', '/', '+', '&'}) {
    const std::string example(combination_among(labels, separator));
    if (example.empty() || rules.known.contains(example)) continue;
    reject(
        "{}: cells such as \"{}\" hold several tags, and an image can have only one class; choose "
        "another --label-column, or make each combination a class with --label-column {} "
        "--label-pattern '.+'",
        rules.table, example, shell_word(rules.column));
  }
}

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
    return text.empty() || text == "None" || means_missing(text) || !whole_number_in(text).empty();
  });
  for (std::string& text : texts_) {
    if ((means_missing(text) || (are_numbers && text == "None")) && !rules.known.contains(text))
      text.clear();
  }
  refuse_tags(texts_, rules);
  join_spellings_of_numbers(texts_, rules);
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
