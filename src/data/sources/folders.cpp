#include "data/sources/folders.h"

#include <algorithm>

#include "data/sources/folder_groups.h"
#include "data/sources/folder_roles.h"

namespace flatout::inline data {
namespace {

// A folder at or below a class's.
struct ClassPiece {
  Folder* folder;
  const std::string& class_id;
  std::string_view below;
  Part part;
};

std::vector<ClassPiece> pieces_of(const std::vector<Home>& homes, Part part,
                                  IgnoredFiles& ignored) {
  std::vector<ClassPiece> pieces;
  for (const Home& home : homes) {
    // As in CLASS/train and CLASS/test.
    const bool has_parts_within = std::ranges::all_of(home.classes, &Folder::is_divided);
    for (Folder* top : home.classes) {
      for (Folder& folder : top->all()) {
        if (folder.holds_masks || (folder.may_hold_masks && !top->may_hold_masks)) {
          if (folder.own_images > 0) ignored.add_lost(folder.path, "folder of masks");
          continue;
        }
        std::string_view below = std::string_view(folder.path).substr(top->path.size());
        const bool is_in_part = has_parts_within && folder.part != top->part;
        if (is_in_part) below.remove_prefix(below.find('/') + 1);
        pieces.push_back({&folder, top->name, below, is_in_part ? folder.part : part});
      }
    }
  }
  return pieces;
}

std::map<Part, FolderGroups> groups_of(const std::vector<ClassPiece>& pieces) {
  std::map<Part, FolderGroups> groups;
  for (const ClassPiece& piece : pieces) {
    FolderGroups& of_part = groups[piece.part];
    if (piece.below.empty()) {
      of_part.add(piece.class_id, "", "");
    } else {
      piece.folder->for_each_image(
          [&](std::string_view name) { of_part.add(piece.class_id, piece.below, name); });
    }
  }
  for (auto& [part, of_part] : groups) of_part.settle();
  return groups;
}

void reserve_for(const std::vector<ClassPiece>& pieces, FileParts& parts) {
  std::map<Part, std::pair<std::size_t, std::size_t>> sizes;
  for (const ClassPiece& piece : pieces) {
    sizes[piece.part].first += piece.folder->own_images;
    sizes[piece.part].second += piece.folder->listing.packed.size();
  }
  for (const auto& [part, size] : sizes) parts[part].reserve(size.first, size.second);
}

}  // namespace

void add_class_folders(const std::vector<Home>& homes, Part part, const Placements& placements,
                       Opening& opening, FileParts& parts) {
  IgnoredFiles& ignored = opening.ignored;
  const std::vector<ClassPiece> pieces = pieces_of(homes, part, ignored);
  std::map<Part, FolderGroups> groups;
  if (opening.finds_groups()) groups = groups_of(pieces);
  reserve_for(pieces, parts);
  for (const ClassPiece& piece : pieces) {
    Folder& folder = *piece.folder;
    const std::uint64_t group = groups[piece.part].group_of(piece.class_id, piece.below);
    const std::vector<std::string_view> masks = masks_among_images(folder);
    FileSource& source = parts[piece.part];
    folder.listing.for_each([&](const Entry& entry) {
      if (entry.kind == EntryKind::folder) return;
      if (entry.kind != EntryKind::image) return entry.ignore(folder.path, ignored);
      if (std::ranges::binary_search(masks, entry.name))
        return ignored.add_lost(folder.path + std::string(entry.name), "mask of another image");
      if (placements.empty()) return source.add(folder.path, entry.name, piece.class_id, group);
      const std::string path = folder.path + std::string(entry.name);
      const std::uint64_t key = path_key(path);
      const std::optional<Part> listed =
          placements.give_parts() ? placements.part_of(key) : piece.part;
      if (!listed && placements.lists_training_images())
        return ignored.add_lost(path, "image that no list puts in a part");
      const std::uint64_t listed_group = placements.group_of(key);
      parts[listed.value_or(piece.part)].add(folder.path, entry.name, piece.class_id,
                                             listed_group != 0 ? listed_group : group);
    });
    std::string().swap(folder.listing.packed);
  }
}

void add_unlabelled_images(const std::filesystem::path& root, FileSource& source,
                           IgnoredFiles& ignored, Context context, const DataFiles& files) {
  for (const ScannedFolder& folder : files.scan(root, ignored, context)) {
    const std::string path = with_slash(root) + folder.path;
    folder.listing.for_each([&](const Entry& entry) {
      if (entry.kind == EntryKind::image) {
        source.add(path, entry.name, "");
      } else if (entry.kind != EntryKind::folder) {
        entry.ignore(path, ignored);
      }
    });
  }
}

}  // namespace flatout::inline data
