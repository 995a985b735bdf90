#include "data/sources/folder_tree.h"

#include "data/sources/cifar.h"
#include "data/sources/folder_roles.h"
#include "data/sources/idx.h"

namespace flatout::inline data {
namespace {

void count_files(Folder& folder) {
  folder.listing.for_each([&](const Entry& entry) {
    if (entry.kind == EntryKind::image) {
      ++folder.own_images;
    } else if (entry.kind == EntryKind::other) {
      ++folder.other_files;
      folder.own_containers += container_named(entry.name) != Container::none ? 1 : 0;
    }
  });
  folder.images = folder.own_images;
  folder.containers = folder.own_containers;
}

}  // namespace

Container container_named(std::string_view name) {
  const std::string extension = extension_of(name);
  if (extension == "tar") return Container::tar;
  if (extension == "parquet") return Container::parquet;
  if (extension == "bin" && is_cifar_name(name)) return Container::cifar;
  return is_idx_images_name(name) ? Container::idx : Container::none;
}

std::vector<Folder*> Folder::filled() const {
  std::vector<Folder*> found = children;
  std::erase_if(found, [](const Folder* child) {
    return child->images + child->containers == 0 || child->holds_masks;
  });
  return found;
}

std::vector<std::string> Folder::files(bool (*test)(std::string_view)) const {
  std::vector<std::string> paths;
  listing.for_each([&](const Entry& entry) {
    if (entry.kind == EntryKind::other && test(entry.name))
      paths.push_back(path + std::string(entry.name));
  });
  return paths;
}

FolderTree::FolderTree(const std::string& root, const Opening& opening, IgnoredFiles& ignored) {
  std::vector<ScannedFolder> scanned = opening.files.scan(root, ignored, opening.context);
  const std::string prefix = with_slash(root);
  folders_.reserve(scanned.size());
  for (ScannedFolder& found : scanned) {
    Folder* parent = folders_.empty() ? nullptr : &folders_.back();
    Folder& folder = folders_.emplace_back(
        Folder{.path = prefix + found.path, .listing = std::move(found.listing)});
    count_files(folder);
    if (parent == nullptr) continue;
    while (!folder.path.starts_with(parent->path)) parent = parent->parent;
    folder.parent = parent;
    folder.depth = parent->depth + 1;
    folder.name =
        folder.path.substr(parent->path.size(), folder.path.size() - parent->path.size() - 1);
    if (is_one_of(extension_of(folder.name), {"zip", "tar"}) &&
        opening.files.is_file(parent->path + folder.name))
      folder.name.resize(folder.name.size() - 4);
    parent->children.push_back(&folder);
  }
  for (std::size_t at = folders_.size() - 1; at > 0; --at) {
    const Folder& folder = folders_[at];
    folder.parent->descendants += folder.descendants + 1;
    folder.parent->images += folder.images;
    folder.parent->containers += folder.containers;
  }
  for (Folder& folder : folders_) assign_roles_below(folder, opening);
}

}  // namespace flatout::inline data
