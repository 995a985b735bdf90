#include "data/sources/folder_groups.h"

#include <algorithm>

#include "data/checksum.h"
#include "image/byte_order.h"

namespace flatout::inline data {
namespace {

// Fewer are more likely kinds or years than clips, and could not be split in any fair share.
constexpr std::size_t kFewestGroups = 5;
constexpr int kDeepestLevel = 8;

using NamesByFolder = std::map<std::string, std::vector<std::uint32_t>, std::less<>>;

// The first `level` steps of a folder's path; empty if it has fewer.
std::string_view first_steps(std::string_view below, int level) {
  std::size_t end = 0;
  for (int step = 0; step < level; ++step) {
    end = below.find('/', end);
    if (end++ == std::string_view::npos) return {};
  }
  return below.substr(0, end);
}

NamesByFolder folders_at(const NamesByFolder& all, int level) {
  NamesByFolder folders;
  for (const auto& [below, names] : all) {
    const std::string folder(first_steps(below, level));
    if (!folder.empty()) folders[folder].insert(folders[folder].end(), names.begin(), names.end());
  }
  return folders;
}

// True if most of the names that could repeat those of the largest folder are repeats.
bool reuse_names(NamesByFolder folders) {
  const auto keep_distinct = [](std::vector<std::uint32_t>& names) {
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names.size();
  };
  std::vector<std::uint32_t> all;
  std::size_t largest = 0;
  for (auto& [folder, names] : folders) {
    largest = std::max(largest, keep_distinct(names));
    all.insert(all.end(), names.begin(), names.end());
  }
  const std::size_t total = all.size();
  return 2 * (total - keep_distinct(all)) > total - largest;
}

int level_of_groups(const NamesByFolder& all) {
  for (int level = 1; level <= kDeepestLevel; ++level) {
    NamesByFolder folders = folders_at(all, level);
    if (folders.size() >= kFewestGroups) return level;
    if (folders.size() > 1 && reuse_names(std::move(folders))) return level;
  }
  return 0;
}

}  // namespace

std::uint64_t group_named(std::string_view name) {
  return std::max<std::uint64_t>(checksum(as_bytes(name)), 1);
}

void FolderGroups::add(std::string_view class_id, std::string_view below, std::string_view file) {
  auto known = classes_.find(class_id);
  if (known == classes_.end()) known = classes_.emplace(class_id, Class()).first;
  if (below.empty()) return;
  NamesByFolder& names = known->second.names;
  auto folder = names.find(below);
  if (folder == names.end()) folder = names.try_emplace(std::string(below)).first;
  folder->second.push_back(static_cast<std::uint32_t>(checksum(as_bytes(file))));
}

void FolderGroups::settle() {
  std::map<int, std::size_t> votes;
  for (auto& [id, known] : classes_) {
    known.level = level_of_groups(known.names);
    known.names.clear();
    if (known.level > 0) ++votes[known.level];
  }
  // A class with only a few clips is laid out like the others.
  for (const auto& [level, count] : votes) {
    if (2 * count < classes_.size()) continue;
    for (auto& [id, known] : classes_) known.level = known.level > 0 ? known.level : level;
  }
}

std::uint64_t FolderGroups::group_of(std::string_view class_id, std::string_view below) const {
  const auto known = classes_.find(class_id);
  if (known == classes_.end()) return 0;
  const std::string_view folder = first_steps(below, known->second.level);
  return folder.empty() ? 0 : group_named(known->first + '/' + std::string(folder));
}

}  // namespace flatout::inline data
