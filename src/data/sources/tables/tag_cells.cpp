#include "data/sources/tables/tag_cells.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/sources/names.h"

namespace flatout::inline data {
namespace {

constexpr std::string_view kListSeparators = "|;,";
// Names have these too.
constexpr std::string_view kWordSeparators = " /+&";

bool is_enclosed(std::string_view text, char first, char last) {
  return text.size() > 1 && text.front() == first && text.back() == last;
}

std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  if (is_enclosed(text, '[', ']') || is_enclosed(text, '(', ')') || is_enclosed(text, '{', '}'))
    text = text.substr(1, text.size() - 2);
  std::vector<std::string_view> pieces;
  for (text = trimmed(text); !text.empty(); text = trimmed(text)) {
    const std::size_t quote_end = text[0] == '\'' || text[0] == '"' ? text.find(text[0], 1) : 0;
    const std::size_t end =
        text.find(separator, quote_end != std::string_view::npos ? quote_end : 0);
    std::string_view piece = trimmed(text.substr(0, end));
    text = end < text.size() ? text.substr(end + 1) : "";
    if (is_enclosed(piece, '\'', '\'') || is_enclosed(piece, '"', '"'))
      piece = piece.substr(1, piece.size() - 2);
    if (!piece.empty()) pieces.push_back(piece);
  }
  return pieces;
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
    const std::vector<std::string_view> tags = pieces_of(label, separator);
    if (tags.size() > 1 && label.starts_with('[') && label.ends_with(']')) return label;
    for (std::size_t place = 0; place < tags.size(); ++place) {
      Use& use = uses[tags[place]];
      ++use.labels;
      (place == 0 ? use.first : use.later) = true;
    }
  }
  std::size_t compounds = 0;
  std::vector<std::string_view> recombined;
  for (const std::string_view label : labels) {
    const std::vector<std::string_view> tags = pieces_of(label, separator);
    if (tags.size() < 2) continue;
    ++compounds;
    if (std::ranges::all_of(tags, [&](std::string_view tag) { return uses[tag].labels > 1; }))
      recombined.push_back(label);
  }
  const bool moves = std::ranges::any_of(
      uses, [](const auto& use) { return use.second.first && use.second.later; });
  const bool is_in_names = kWordSeparators.find(separator) != std::string_view::npos;
  const bool are_tags = moves && !recombined.empty() && 2 * recombined.size() >= compounds &&
                        (!is_in_names || uses.size() < labels.size());
  return are_tags ? recombined[0] : "";
}

// Names seldom have these separators, unless it is a comma and a space.
bool may_be_a_list(std::string_view label, const std::set<std::string_view>& labels,
                   char separator) {
  const std::vector<std::string_view> pieces = pieces_of(label, separator);
  if (pieces.size() < 2) return false;
  return separator != ',' || label.find(", ") == std::string_view::npos ||
         std::any_of(pieces.begin() + 1, pieces.end(),
                     [&](std::string_view piece) { return labels.contains(piece); });
}

[[noreturn]] void refuse_doubtful(std::string_view example, const LabelRules& rules) {
  reject(
      "{}: a cell such as \"{}\" in the column {} could be one name or several labels; give "
      "--multi-label if it is several, or --no-multi-label to make each text a class",
      rules.table, example, rules.column);
}

}  // namespace

std::optional<char> tag_separator(const std::vector<std::string>& texts, const LabelRules& rules) {
  if (rules.multi_label == false) return {};
  std::set<std::string_view> labels(texts.begin(), texts.end());
  labels.erase("");
  const auto is_new = [&](std::string_view label) {
    return !label.empty() && !rules.known.contains(std::string(label));
  };
  for (const char separator : kListSeparators) {
    if (is_new(combination_among(labels, separator))) return separator;
  }
  for (const char separator : kListSeparators) {
    for (const std::string_view label : labels) {
      if (!is_new(label)) continue;
      if (rules.multi_label && pieces_of(label, separator).size() > 1) return separator;
      if (may_be_a_list(label, labels, separator)) refuse_doubtful(label, rules);
    }
  }
  for (const char separator : kWordSeparators) {
    const std::string_view example = combination_among(labels, separator);
    if (!is_new(example)) continue;
    if (!rules.multi_label) refuse_doubtful(example, rules);
    return separator;
  }
  if (!rules.multi_label) return {};
  // With a row for each label, a space is part of a name.
  return rules.repeats_images ? '|' : ' ';
}

std::set<std::string> tags_in_cell(std::string_view cell, char separator) {
  const std::vector<std::string_view> pieces = pieces_of(cell, separator);
  return {pieces.begin(), pieces.end()};
}

}  // namespace flatout::inline data
