#include "hub/hub_cache.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "hub/environment.h"

namespace flatout::inline hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxNameLength = 200;

bool is_plain_word(std::string_view text) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  return !text.empty() && text != "." && text != ".." &&
         text.find_first_not_of(kAllowed) == std::string_view::npos;
}

bool is_plain_path(std::string_view text) {
  if (text.size() > kMaxNameLength) return false;
  const std::size_t slash = text.find('/');
  return is_plain_word(text.substr(0, slash)) &&
         (slash == std::string_view::npos || is_plain_path(text.substr(slash + 1)));
}

void create_folder(const fs::path& folder) { create_cache_folder(folder, "HF_HOME"); }

}  // namespace

HubFile parse_hub_file(const std::string& repository, const std::string& name) {
  const std::size_t at = repository.find('@');
  HubFile file{repository.substr(0, at),
               at == std::string::npos ? "main" : repository.substr(at + 1), name};
  // "--" stands for "/" in the cache, so a name with it could pass for another.
  if (!is_plain_path(file.repository) || std::ranges::count(file.repository, '/') != 1 ||
      file.repository.find("--") != std::string::npos || !is_plain_path(file.revision)) {
    reject(
        "\"{}\" is not a hub name; write OWNER/NAME or OWNER/NAME@REVISION, such as "
        "timm/resnet18.a1_in1k",
        repository);
  }
  if (!is_plain_path(name)) {
    reject("\"{}\" is not a file name on the hub; use letters, digits, '.', '_' and '-'", name);
  }
  return file;
}

bool is_commit_hash(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_blob_name(std::string_view text) {
  return text.size() <= kMaxNameLength && is_plain_word(text);
}

HubCacheEntry::HubCacheEntry(const fs::path& cache, HubFile file) : file_(std::move(file)) {
  std::string name = file_.repository;
  folder_ = cache / ("models--" + name.replace(name.find('/'), 1, "--"));
}

std::optional<HubCacheEntry::Cached> HubCacheEntry::find(std::string commit) const {
  if (commit.empty()) commit = file_.revision;
  if (!is_commit_hash(commit)) std::ifstream(folder_ / "refs" / file_.revision) >> commit;
  if (!is_commit_hash(commit)) return std::nullopt;
  const fs::path path = folder_ / "snapshots" / commit / file_.name;
  std::error_code absent;
  const Cached found{path, commit, fs::read_symlink(path, absent).filename(),
                     !fs::is_regular_file(path, absent)};
  if (found.dead && found.blob.empty()) return std::nullopt;
  return found;
}

std::vector<std::string> HubCacheEntry::blobs_like(const fs::path& file) const {
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& blob : fs::directory_iterator(folder_ / "blobs", absent)) {
    if (blob.file_size(absent) == fs::file_size(file)) names.push_back(blob.path().filename());
  }
  return names;
}

fs::path HubCacheEntry::prepare_blob(const std::string& blob) const {
  create_folder(folder_ / "blobs");
  return folder_ / "blobs" / blob;
}

fs::path HubCacheEntry::publish(const std::string& blob, const std::string& commit) const {
  const fs::path content = folder_ / "blobs" / blob;
  fs::path link = folder_ / "snapshots" / commit / file_.name;
  create_folder(link.parent_path());
  std::error_code error;
  if (fs::is_symlink(link) && !fs::equivalent(link, content, error)) fs::remove(link);
  fs::create_symlink(content.lexically_relative(link.parent_path()), link, error);
  // Some file systems have no links.
  if (error && !fs::exists(link)) fs::rename(content, link);
  if (!is_commit_hash(file_.revision)) {
    const fs::path reference = folder_ / "refs" / file_.revision;
    create_folder(reference.parent_path());
    write_file(reference, commit);
  }
  return link;
}

fs::path HubCacheEntry::absence_marker(const std::string& commit) const {
  return folder_ / ".no_exist" / commit / file_.name;
}

bool HubCacheEntry::is_known_absent(const std::string& commit) const {
  std::error_code absent;
  return is_commit_hash(commit) && fs::exists(absence_marker(commit), absent);
}

void HubCacheEntry::note_absence(const std::string& commit) const {
  if (!is_commit_hash(commit)) return;
  std::error_code ignored;
  fs::create_directories(absence_marker(commit).parent_path(), ignored);
  const std::ofstream marker(absence_marker(commit));
}

}  // namespace flatout::inline hub
