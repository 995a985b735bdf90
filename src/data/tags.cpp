#include "data/tags.h"

#include <fmt/format.h>

#include <algorithm>

namespace flatout::inline data {
namespace {

// ASCII's unit separator. It starts the id, and ends each tag.
constexpr char kMark = '\x1f';

}  // namespace

std::string tag_set_id(const std::set<std::string>& tags) {
  std::string id(1, kMark);
  for (const std::string& tag : tags) id.append(tag).push_back(kMark);
  return id;
}

bool is_tag_set(std::string_view class_id) {
  return class_id.starts_with(kMark) && class_id.ends_with(kMark);
}

std::vector<std::string> tags_of(std::string_view class_id) {
  if (!is_tag_set(class_id)) return {std::string(class_id)};
  std::vector<std::string> tags;
  for (std::size_t start = 1; start < class_id.size(); start += tags.back().size() + 1)
    tags.emplace_back(class_id.substr(start, class_id.find(kMark, start) - start));
  return tags;
}

std::string shown_label(std::string_view class_id) {
  return fmt::format("{}", fmt::join(tags_of(class_id), "|"));
}

bool has_tag_sets(const Source& source) {
  return std::ranges::any_of(source.class_ids(), is_tag_set);
}

std::vector<std::string> labels_in(const Source& source) {
  if (!has_tag_sets(source)) return source.class_ids();
  std::set<std::string> labels;
  for (const std::string& id : source.class_ids()) {
    for (const std::string& tag : tags_of(id)) labels.insert(tag);
  }
  return {labels.begin(), labels.end()};
}

}  // namespace flatout::inline data
