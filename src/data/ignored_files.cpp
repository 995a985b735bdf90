#include "data/ignored_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace flatout::inline data {

void IgnoredFiles::add(const std::string& path, const std::string& reason) {
  constexpr std::int64_t kMostListed = 10'000;
  Group& group = groups_[reason];
  if (++group.count <= kMostListed) group.paths.push_back(path);
}

void IgnoredFiles::add_lost(const std::string& path, const std::string& reason) {
  add(path, reason);
  groups_[reason].needs_warning = true;
}

void IgnoredFiles::warn(Observer& observer) {
  for (auto& [reason, group] : groups_) {
    if (!std::exchange(group.needs_warning, false)) continue;
    observer.warning(fmt::format("left out {} ({}): {}", group.count, reason,
                                 list_some(group.paths, group.count)));
  }
}

std::vector<SkippedFile> IgnoredFiles::list() const {
  std::vector<SkippedFile> files;
  for (const auto& [reason, group] : groups_) {
    for (const std::string& path : group.paths) files.push_back({path, reason});
  }
  return files;
}

std::string list_some(const std::vector<std::string>& names, std::int64_t count) {
  const std::int64_t shown = std::min<std::int64_t>(std::ssize(names), 12);
  std::string text;
  for (std::int64_t index = 0; index < shown; ++index) {
    text += (index > 0 ? ", " : "") + names[index];
  }
  return shown < count ? fmt::format("{} and {} more", text, count - shown) : text;
}

std::string list_some(const std::vector<std::string>& names) {
  return list_some(names, std::ssize(names));
}

}  // namespace flatout::inline data
