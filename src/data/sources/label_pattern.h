#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace flatout::inline data {

// The regular expression of --label-pattern. What it finds is its first group, or else the match.
class LabelPattern {
 public:
  // Throws InputError.
  explicit LabelPattern(const std::string& pattern);

  // Empty if it does not match.
  std::string find_in(std::string_view text) const;
  // Looks in the file's name and then, if the pattern has a slash, in the whole path.
  std::string find_in_path(std::string_view path) const;

 private:
  struct Compiled;

  std::string pattern_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace flatout::inline data
