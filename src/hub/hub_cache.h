#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatout::inline hub {

// A file on the hub. Every part is safe to use in a path and in a URL.
struct HubFile {
  std::string repository;  // "owner/name"
  std::string revision;    // a branch, a tag or a commit
  std::string name;
};

// `repository` may end in "@revision". Throws InputError for a malformed name.
HubFile parse_hub_file(const std::string& repository, const std::string& name);

bool is_commit_hash(std::string_view text);
bool is_blob_name(std::string_view text);

// One file's place in the cache that huggingface_hub also uses:
//   models--OWNER--NAME/blobs/HASH               the content
//   models--OWNER--NAME/snapshots/COMMIT/FILE    a link to it
//   models--OWNER--NAME/refs/REVISION            the commit that a branch or tag last named
//   models--OWNER--NAME/.no_exist/COMMIT/FILE    empty: that commit has no such file
// Each appears atomically and in that order, so concurrent downloads need no lock.
class HubCacheEntry {
 public:
  HubCacheEntry(const std::filesystem::path& cache, HubFile file);

  struct Cached {
    std::filesystem::path path;
    std::string commit;
    std::string blob;   // empty if `path` is no link
    bool dead = false;  // it is a link whose content is missing
  };
  // At `commit`, or if that is empty, at the one that the revision last named.
  std::optional<Cached> find(std::string commit) const;
  // The names of the blobs that `file` could be a copy of, by its size.
  std::vector<std::string> blobs_like(const std::filesystem::path& file) const;
  const std::filesystem::path& folder() const { return folder_; }
  // Where to write the content; creates the folder for it.
  std::filesystem::path prepare_blob(const std::string& blob) const;
  // Makes a written blob what `find` returns, and returns that.
  std::filesystem::path publish(const std::string& blob, const std::string& commit) const;

  bool is_known_absent(const std::string& commit) const;
  // Does nothing in a cache that cannot be written.
  void note_absence(const std::string& commit) const;

 private:
  std::filesystem::path absence_marker(const std::string& commit) const;

  HubFile file_;
  std::filesystem::path folder_;
};

}  // namespace flatout::inline hub
