#include "data/sources/tables/json_lines.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/error.h"
#include "data/sources/names.h"

namespace flatout::inline data {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostKeys = 2048;
constexpr int kDeepestValue = 32;

std::string text_of(const Json& value) {
  if (value.is_null()) return "null";
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.dump();
  std::string joined;
  for (const Json& item : value) joined += (joined.empty() ? "" : "|") + text_of(item);
  return value.size() != 1 ? '[' + joined + ']' : joined;
}

void append_row(std::string& csv, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    if (!cell.empty()) csv += '"';
    for (const char letter : cell) {
      if (letter == '"') csv += '"';
      csv += letter == '\n' || letter == '\0' ? ' ' : letter;
    }
    csv += cell.empty() ? "," : "\",";
  }
  csv += '\n';
}

class Converter {
 public:
  void add_line(const Json& object) {
    cells_.clear();
    add_members(object, "");
    append_row(rows_, cells_);
  }

  std::string finish() const {
    std::string csv;
    append_row(csv, keys_);
    return csv + rows_;
  }

 private:
  void add_members(const Json& object, const std::string& prefix) {
    for (const auto& [key, value] : object.items()) {
      if (value.is_object()) {
        add_members(value, prefix + key + '.');
      } else if (keys_.size() < kMostKeys || column_of_.contains(prefix + key)) {
        const auto [column, is_new] = column_of_.emplace(prefix + key, keys_.size());
        if (is_new) keys_.push_back(prefix + key);
        cells_.resize(std::max(cells_.size(), column->second + 1));
        cells_[column->second] = text_of(value);
      }
    }
  }

  std::vector<std::string> keys_;
  std::map<std::string, std::size_t> column_of_;
  std::vector<std::string> cells_;
  std::string rows_;
};

}  // namespace

std::string json_lines_as_csv(std::string_view text, const std::string& name) {
  Converter converter;
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > kDeepestValue)
        reject("{}, line {}: values are nested over {} deep; flatten them", name, number,
               kDeepestValue);
      return true;
    };
    const Json object =
        trimmed(line).empty() ? Json::object() : Json::parse(line, limit_depth, false);
    if (!object.is_object()) {
      reject(
          R"({}, line {}: this is not a JSON object; write one on each line, like {{"file": "1.jpg", "label": "cat"}})",
          name, number);
    }
    converter.add_line(object);
  }
  return converter.finish();
}

}  // namespace flatout::inline data
