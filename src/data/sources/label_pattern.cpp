#include "data/sources/label_pattern.h"

#include <regex>

#include "base/error.h"
#include "flatout/text.h"

namespace flatout::inline data {
namespace {

// The library recurses for each character of both.
constexpr std::size_t kLongestPattern = 1000;
constexpr std::size_t kLongestText = 4096;

}  // namespace

struct LabelPattern::Compiled {
  std::regex expression;
};

LabelPattern::LabelPattern(const std::string& pattern) : pattern_(pattern) {
  if (pattern.size() > kLongestPattern)
    reject("--label-pattern is over {} characters; shorten it", kLongestPattern);
  try {
    compiled_ = std::make_shared<Compiled>(Compiled{std::regex(pattern)});
  } catch (const std::regex_error& error) {
    reject("--label-pattern {} is not a regular expression ({}); write one such as '^(.+)_\\d+'",
           shell_word(pattern), error.what());
  }
}

std::string LabelPattern::find_in(std::string_view text) const {
  std::match_results<std::string_view::const_iterator> match;
  if (text.size() > kLongestText ||
      !std::regex_search(text.begin(), text.end(), match, compiled_->expression))
    return {};
  return match.str(match.size() > 1 ? 1 : 0);
}

std::string LabelPattern::find_in_path(std::string_view path) const {
  std::string label = find_in(path.substr(path.rfind('/') + 1));
  return label.empty() && pattern_.find('/') != std::string::npos ? find_in(path) : label;
}

}  // namespace flatout::inline data
