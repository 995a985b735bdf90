#include "data/sources/folders.h"

#include <set>

#include "data/sources/folder_groups.h"
#include "data/sources/folder_scan.h"

namespace flatout {
namespace {

void add_images(const std::string& folder, const Listing& listing, std::string_view class_id,
                std::uint64_t group, FileSource& source, IgnoredFiles& ignored) {
  listing.for_each([&](const Entry& entry) {
    if (entry.kind == EntryKind::image) {
      source.add(folder, entry.name, class_id, group);
    } else if (entry.kind != EntryKind::folder) {
      entry.ignore(folder, ignored);
    }
  });
}

}  // namespace

std::shared_ptr<const Source> open_class_folders(const std::filesystem::path& root,
                                                 Opening& opening) {
  std::vector<ScannedFolder> folders = scan_folders(root, opening.ignored, opening.context);
  std::size_t files = 0;
  std::size_t name_bytes = 0;
  for (const ScannedFolder& folder : folders) {
    files += folder.listing.count(EntryKind::image);
    name_bytes += folder.listing.packed.size();
  }
  FolderGroups groups;
  for (const ScannedFolder& folder : std::span(folders).subspan(1)) {
    const std::string_view path = folder.path;
    const std::size_t slash = path.find('/');
    folder.listing.for_each([&](const Entry& entry) {
      if (entry.kind != EntryKind::image || !opening.finds_groups()) return;
      groups.add(path.substr(0, slash), path.substr(slash + 1), entry.name);
    });
  }
  groups.settle();
  auto source = std::make_shared<FileSource>();
  source->reserve(files, name_bytes);
  const std::string prefix = with_slash(root);
  std::set<std::string> without_images;
  for (ScannedFolder& folder : std::span(folders).subspan(1)) {
    const std::string class_id = folder.path.substr(0, folder.path.find('/'));
    const Listing listing = std::move(folder.listing);
    add_images(prefix + folder.path, listing, class_id,
               groups.group_of(class_id, folder.path.substr(class_id.size() + 1)), *source,
               opening.ignored);
    without_images.insert(class_id);
  }
  if (source->size() == 0) return source;
  for (const std::string& class_id : source->class_ids()) without_images.erase(class_id);
  for (const std::string& name : without_images) {
    opening.ignored.add_lost(prefix + name, "folder without images");
  }
  folders.front().listing.for_each([&](const Entry& entry) {
    if (entry.kind != EntryKind::folder) entry.ignore(prefix, opening.ignored);
  });
  return source;
}

void add_unlabelled_images(const std::filesystem::path& root, FileSource& source,
                           IgnoredFiles& ignored, Context context) {
  for (const ScannedFolder& folder : scan_folders(root, ignored, context)) {
    add_images(with_slash(root) + folder.path, folder.listing, "", 0, source, ignored);
  }
}

}  // namespace flatout
