#include "data/sources/folder_scan.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "data/sources/scan_index.h"
#include "flatout/stopwatch.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

// Below this, reading the folders again is about as quick as reading an index.
constexpr std::int64_t kFewestFilesToIndex = 10'000;
// Clocks of file systems tick coarsely, so a folder that changed this recently can change again
// and keep its stamp.
constexpr std::chrono::seconds kSettlingTime(2);

using Identity = std::pair<dev_t, ino_t>;

struct Visit {
  ScannedFolder folder;
  std::vector<Identity> ancestors;
  std::string problem;
};

std::vector<Identity> ancestors_of(const fs::path& root) {
  std::vector<Identity> ancestors;
  std::error_code unreadable;
  for (fs::path above = fs::canonical(root, unreadable); above.has_relative_path();) {
    above = above.parent_path();
    struct stat status {};
    if (::stat(above.c_str(), &status) == 0) ancestors.emplace_back(status.st_dev, status.st_ino);
  }
  return ancestors;
}

class Scanner {
 public:
  Scanner(const fs::path& root, Context context)
      : root_(root), prefix_(with_slash(root)), context_(context), known_(load_scan_index(root)) {}

  std::vector<ScannedFolder> run(IgnoredFiles& ignored) {
    std::vector<ScannedFolder> folders;
    std::vector<Visit> level{{.ancestors = ancestors_of(root_)}};
    while (!level.empty()) {
      context_.pool.parallel_for(std::ssize(level),
                                 [&](std::int64_t task, int worker) { read(level[task], worker); });
      std::vector<Visit> below;
      for (Visit& visit : level) {
        if (!visit.problem.empty()) {
          if (folders.empty()) reject("{}: {}; check its permissions", prefix_, visit.problem);
          ignored.add_lost(prefix_ + visit.folder.path, visit.problem);
          continue;
        }
        visit.folder.listing.for_each([&](const Entry& entry) {
          if (entry.kind != EntryKind::folder) return;
          below.push_back({{visit.folder.path + std::string(entry.name) + '/'}, visit.ancestors});
        });
        folders.push_back(std::move(visit.folder));
      }
      level = std::move(below);
    }
    std::ranges::sort(folders, {}, &ScannedFolder::path);
    if (changed_ && files_ >= kFewestFilesToIndex) {
      save_scan_index(root_, folders, context_.observer);
    }
    return folders;
  }

 private:
  void read(Visit& visit, int worker) {
    const std::string path = prefix_ + visit.folder.path;
    try {
      struct stat status {};
      if (::stat(path.c_str(), &status) != 0) {
        throw std::system_error(errno, std::generic_category());
      }
      const Identity identity(status.st_dev, status.st_ino);
      if (std::ranges::find(visit.ancestors, identity) != visit.ancestors.end()) {
        visit.problem = "link to a folder above itself";
        return;
      }
      visit.ancestors.push_back(identity);
      // Unlike the modification time, no copying or unpacking tool can set this one back.
      const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) +
                           std::chrono::nanoseconds(status.st_ctim.tv_nsec);
      visit.folder.stamp = {status.st_ino, changed.count()};
      if (recall(visit.folder, worker)) return;
      visit.folder.listing = list_folder(path, [&] { count(1, worker); });
      // A dead link can come to life without its folder changing.
      if (changed + kSettlingTime > started_ ||
          visit.folder.listing.count(EntryKind::dead_link) > 0) {
        visit.folder.stamp = {};
      } else {
        changed_ = true;
      }
    } catch (const std::system_error& error) {
      visit.problem = "the folder cannot be read: " + error.code().message();
    }
  }

  bool recall(ScannedFolder& folder, int worker) {
    const auto known = std::ranges::lower_bound(known_, folder.path, {}, &ScannedFolder::path);
    if (known == known_.end() || known->path != folder.path || known->stamp != folder.stamp) {
      return false;
    }
    folder.listing = std::move(known->listing);
    count(folder.listing.count(EntryKind::image), worker);
    return true;
  }

  void count(std::int64_t files, int worker) {
    const std::int64_t done = files_ += files;
    if (worker == 0 && pace_.every(0.2)) {
      context_.observer.progress(
          {.activity = "scanning " + prefix_, .unit = "files", .done = done});
    }
  }

  fs::path root_;
  std::string prefix_;
  Context context_;
  std::vector<ScannedFolder> known_;
  std::chrono::nanoseconds started_ = std::chrono::system_clock::now().time_since_epoch();
  std::atomic<std::int64_t> files_{0};
  std::atomic<bool> changed_{false};
  Stopwatch pace_;
};

}  // namespace

std::vector<ScannedFolder> scan_folders(const fs::path& root, IgnoredFiles& ignored,
                                        Context context) {
  return Scanner(root, context).run(ignored);
}

std::string with_slash(const fs::path& folder) { return (folder / "").string(); }

}  // namespace flatout::inline data
