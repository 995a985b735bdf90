#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline data {

// What decides which texts are classes.
struct LabelRules {
  std::string table;            // for messages
  std::string column;           // likewise
  std::set<std::string> known;  // classes whatever they look like
  std::string pattern;          // finds the class in a text; empty: the whole text
  bool keeps_decimals = false;  // "1.0" stays, if every label is written so
  std::optional<bool> multi_label;
  bool repeats_images = false;  // some have several rows
};

// The distinct texts of a label column, and the classes that they mean.
class LabelTexts {
 public:
  // Returns the text's number.
  std::int32_t add(std::string_view text);
  // For the texts of one column, after the last `add`. Makes "NA" no label and "1.0" the class "1".
  // If the cells are lists, each becomes the id of a set of tags.
  void settle(const LabelRules& rules);
  // For ids of sets that have at most one tag each. An empty set becomes no label.
  void make_plain();

  // Empty for no label.
  const std::string& operator[](std::int32_t number) const { return texts_[number]; }
  const std::vector<std::string>& all() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::map<std::string, std::int32_t, std::less<>> numbers_;
};

// What Excel, R, SQL and Python write for a missing value.
bool means_missing(std::string_view text);

// "7" for "7", "7.0" and "7.000e+00"; empty if the text is no whole number.
std::string whole_number_in(std::string_view text);

}  // namespace flatout::inline data
