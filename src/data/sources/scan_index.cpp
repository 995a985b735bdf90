#include "data/sources/scan_index.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/files.h"
#include "data/checksum.h"
#include "data/output_path.h"
#include "data/sources/fields.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

// The version also covers the rules by which entries get their kinds.
constexpr std::string_view kSignature = "flatout scan index 3";

// Empty if the user has no cache folder.
fs::path index_path(const fs::path& root) {
  const fs::path cache = cache_folder();
  if (cache.empty()) return {};
  return cache / "scans" /
         fmt::format("{:016x}.index", checksum(as_bytes(fs::canonical(root).native())));
}

}  // namespace

std::vector<ScannedFolder> load_scan_index(const fs::path& root) {
  try {
    const MappedFile file(index_path(root));
    FieldReader fields(file.bytes());
    if (fields.text() != kSignature) return {};
    std::vector<ScannedFolder> folders;
    while (!fields.at_end()) {
      const Bytes stored = as_bytes(fields.text());
      if (fields.number() != checksum(stored)) return {};
      FieldReader folder(stored);
      folders.push_back({std::string(folder.text()),
                         {folder.number(), static_cast<std::int64_t>(folder.number())},
                         {std::string(folder.text())}});
    }
    return folders;
  } catch (const std::exception&) {
    return {};
  }
}

void save_scan_index(const fs::path& root, const std::vector<ScannedFolder>& folders,
                     Observer& observer) {
  try {
    const fs::path path = index_path(root);
    if (path.empty() || is_inside(path, root)) return;
    fs::create_directories(path.parent_path());
    std::string content;
    append_text(content, kSignature);
    for (const ScannedFolder& folder : folders) {
      std::string stored;
      append_text(stored, folder.path);
      append_number(stored, folder.stamp.inode);
      append_number(stored, folder.stamp.changed_nanoseconds);
      append_text(stored, folder.listing.packed);
      append_text(content, stored);
      append_number(content, checksum(as_bytes(stored)));
    }
    write_file(path, content);
  } catch (const std::runtime_error& error) {
    observer.note(fmt::format("the next run will scan {} again: {}", root.string(), error.what()));
  }
}

}  // namespace flatout::inline data
