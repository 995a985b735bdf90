#include "data/sources/folder_layout.h"

#include <algorithm>

#include "base/error.h"
#include "data/sources/containers.h"
#include "data/sources/folder_roles.h"
#include "data/sources/folders.h"
#include "data/sources/mounting.h"
#include "data/sources/name_labels.h"
#include "data/sources/tables/beside_folders.h"
#include "data/sources/tables/pixel_table.h"
#include "data/sources/tables/table_labels.h"

namespace flatout::inline data {
namespace {

constexpr std::size_t kMostArchives = 256;

// Of the highest folder that has any.
std::vector<std::string> highest_files(const Folder& root, bool (*test)(std::string_view)) {
  std::map<int, std::vector<std::string>> levels;
  for (const Folder& folder : root.all()) {
    if (folder.other_files == 0) continue;
    for (std::string& path : folder.files(test)) levels[folder.depth].push_back(std::move(path));
  }
  return levels.empty() ? std::vector<std::string>() : levels.begin()->second;
}

class FolderReader {
 public:
  FolderReader(const std::string& root, Opening& opening)
      : name_(root),
        opening_(opening),
        tree_(root, opening, opening.ignored),
        homes_(find_homes(tree_.root(), opening)) {}

  // Empty if it has no labelled images.
  Dataset read() {
    Dataset dataset = read_any();
    // Held-out images must not stand in for training images whose labels were not found.
    const bool lacks_training = dataset.train && !opening_.one_part &&
                                homes_.parts.contains(Part::train) && !dataset.validation &&
                                !dataset.test && lies_in_held_out_part(dataset.train->name(0));
    return lacks_training ? Dataset() : dataset;
  }

  // True if there were any that had not been mounted.
  bool mount_archives() {
    const auto is_archive = [](std::string_view name) {
      return is_one_of(extension_of(name), {"zip", "tar"});
    };
    std::vector<std::string> archives = highest_files(tree_.root(), is_archive);
    std::erase_if(archives, [&](const std::string& path) {
      return opening_.files.is_folder(path) ||
             opening_.files.is_folder(path.substr(0, path.size() - 4));
    });
    if (archives.size() > kMostArchives) return false;
    return std::ranges::count_if(archives, [&](const std::string& path) {
             return mount_archive(path, opening_);
           }) > 0;
  }

  [[noreturn]] void refuse() {
    const Folder& root = tree_.root();
    const std::vector<std::string> containers = highest_files(
        root, [](std::string_view name) { return container_named(name) != Container::none; });
    if (root.images == 0 && !containers.empty()) {
      reject(
          "{} has no labelled images, or several data sets; give one of {}, or its folder, as DATA",
          name_, list_some(containers));
    }
    const std::vector<std::string> packed = highest_files(root, [](std::string_view name) {
      return is_one_of(extension_of(name), {"gz", "tgz", "7z", "rar", "xz", "bz2", "zst"}) ||
             name.starts_with("data_batch_");
    });
    if (root.images == 0 && !packed.empty()) {
      reject(
          "{} has no images, and {} cannot be read in place; unpack archives first, and for CIFAR "
          "get the binary version",
          name_, list_some(packed));
    }
    std::string tried;
    if (tables_ && !tables_->fault.empty())
      reject("{} has no class folders, and a table cannot be read. {}", name_, tables_->fault);
    if (tables_ && !tables_->unmatched.empty())
      tried +=
          fmt::format(" No column of {} names images in {}; if they lie elsewhere, give --images.",
                      list_some(tables_->unmatched), tables_->images().path);
    if (tables_ && !tables_->tables.empty())
      tried += fmt::format(" {} lists images, but has no classes for training.",
                           tables_->tables[0].path);
    std::string example;
    for (const Folder& folder : (homes_.main().empty() ? root : *homes_.main()[0].folder).all()) {
      folder.for_each_image([&](std::string_view name) {
        if (example.empty()) example = folder.path + std::string(name);
      });
    }
    if (example.empty())
      reject(
          "{} has no labelled images.{} Put each class's images in a folder of its own, or list "
          "them in a CSV file",
          name_, tried);
    reject(
        "{} has {} images but no class folders.{} If names such as {} hold the class, give "
        "--label-pattern; otherwise put each class in a folder of its own, or add a CSV file of "
        "names and labels",
        name_, root.images, tried, example);
  }

 private:
  bool lies_in_held_out_part(const std::string& path) {
    return std::ranges::any_of(tree_.root().all(), [&](const Folder& folder) {
      return (folder.part == Part::validation || folder.part == Part::test) &&
             path.starts_with(folder.path);
    });
  }

  std::vector<Folder*> main_classes() const {
    std::vector<Folder*> classes;
    for (const Home& home : homes_.main())
      classes.insert(classes.end(), home.classes.begin(), home.classes.end());
    return classes;
  }

  Dataset read_any() {
    const ReadOptions& reading = opening_.reading;
    const bool has_images = tree_.root().images > 0;
    const bool names_a_column = !reading.label_column.empty() && reading.label_column != "none";
    const bool wants_table = names_a_column || !reading.images.empty();
    const bool wants_groups = !reading.group_column.empty() && opening_.finds_groups();
    const bool by_pattern = !reading.label_pattern.empty() && has_images;
    if (by_pattern && !wants_table && !wants_groups)
      return open_by_pattern(tree_.root(), homes_, opening_);
    tables_.emplace(tree_.root(), opening_);
    const std::vector<Folder*> classes = main_classes();
    const bool has_classes =
        classes.size() > 1 ||
        (classes.size() == 1 && opening_.known_classes.contains(classes[0]->name));
    const bool only_stores =
        are_numbered_pieces(classes) || std::ranges::any_of(classes, [](const Folder* folder) {
          return is_plain_store(folder->name);
        });
    if (wants_table || by_pattern || !has_classes || only_stores || reading.multi_label == true) {
      if (Dataset dataset = open_by_tables(*tables_, homes_, opening_); !dataset.kind.empty())
        return dataset;
    }
    const bool has_containers = std::ranges::any_of(
        homes_.main(), [](const Home& home) { return home.folder->own_containers > 0; });
    if (has_containers && !has_classes) return read_parts();
    if (!has_images) return read_pixel_tables();
    if (!has_classes) {
      if (Dataset dataset = read_pixel_tables(); !dataset.kind.empty()) return dataset;
    }
    if (wants_table && tables_->tables.empty() && !tables_->unmatched.empty() && !opening_.one_part)
      return {};
    if (tables_->tables.empty() || wants_table) refuse_table_flags(name_, opening_);
    if (by_pattern) return open_by_pattern(tree_.root(), homes_, opening_);
    if (!has_classes) {
      if (Dataset dataset = open_by_numbered_names(homes_, opening_); !dataset.kind.empty())
        return dataset;
      const bool has_any = std::ranges::any_of(
          homes_.parts, [&](const auto& part) { return homes_.has_classes(part.first); });
      if (classes.empty() && !(opening_.one_part && has_any)) return {};
    }
    return read_parts();
  }

  Dataset read_pixel_tables() {
    std::vector<std::string> paths = highest_files(tree_.root(), [](std::string_view name) {
      return is_one_of(extension_of(name), {"csv", "tsv"});
    });
    std::erase_if(paths, [&](const std::string& path) {
      return lower_case(path).find("submi", path.rfind('/') + 1) != std::string::npos ||
             !is_pixel_table(read_table_start(path, opening_.files));
    });
    return paths.empty() ? Dataset() : open_pixel_tables(paths, opening_);
  }

  // Each part holds class folders or containers, or else a table may label it.
  Dataset read_parts() {
    if (!homes_.doubt.empty()) reject("{}", homes_.doubt);
    note_shared_subfolders();
    FileParts files(opening_.files);
    const TableAdditions additions = read_beside_folders(*tables_, homes_, opening_, files);
    tables_.reset();
    std::map<Part, std::shared_ptr<const Source>> parts = files.sources();
    std::string kind = "class folders";
    for (const auto& [part, homes] : homes_.parts) {
      // The held-out parts come first, in the order in which they are scored.
      if (opening_.skips_parts() && !parts.empty() && parts.begin()->first < part) break;
      if (homes_.has_classes(part)) {
        add_class_folders(homes, part, additions.placements, opening_, files);
        parts.merge(files.sources());
        continue;
      }
      std::vector<const Folder*> folders;
      for (const Home& home : homes) folders.push_back(home.folder);
      Dataset inner = open_containers_in(folders, opening_);
      if (!inner.kind.empty() && homes_.parts.size() == 1) return inner;
      if (!inner.kind.empty()) {
        kind = inner.kind;
        parts[std::min(part, Part::train)] = inner.train ? inner.train : inner.evaluation_part();
      } else if (!parts.contains(part)) {
        for (const Folder* folder : folders)
          opening_.ignored.add_lost(folder->path, "part without labels");
      }
    }
    if (parts.empty()) return {};
    name_the_rest();
    // Unfinished runs resume on the order that a tar file's samples have always had.
    if (opening_.files.is_in_tar(tree_.root().path)) {
      for (const auto& [part, source] : files.sources())
        parts[part] = files[part].in_stored_order();
    }
    if (!additions.used.empty()) kind += ", with " + list_some(additions.used);
    if (opening_.one_part && homes_.parts.size() > 1)
      return {kind, parts[Part::train], parts[Part::validation], parts[Part::test]};
    return dataset_of_parts(kind, parts);
  }

  // PATIENT/CLASS and CLASS/KIND look alike.
  void note_shared_subfolders() const {
    const std::vector<Folder*> classes = main_classes();
    if (classes.size() < 2 || opening_.one_part || classes[0]->is_divided) return;
    const std::vector<std::string_view> names = names_within(*classes[0]);
    if (names.size() < 2 || !std::ranges::all_of(classes, [&](const Folder* folder) {
          return names_within(*folder) == names;
        }))
      return;
    opening_.context.observer.note(
        fmt::format("every class has the folders {}; if those are the classes, give "
                    "--label-pattern '([^/]+)/[^/]+$'",
                    list_some({names.begin(), names.end()})));
  }

  // What lies beside the class folders, and above them.
  void name_the_rest() {
    IgnoredFiles& ignored = opening_.ignored;
    for (const auto& [folder, reason] : homes_.aside) ignored.add_lost(folder->path, reason);
    std::set<const Folder*> outer;
    for (const auto& [part, homes] : homes_.parts) {
      for (const Home& home : homes) {
        if (home.classes.empty()) continue;
        for (const Folder* child : home.folder->children) {
          if (child->images == 0)
            ignored.add_lost(home.folder->path + child->name, "folder without images");
        }
        for (const Folder* folder = home.folder; folder != nullptr; folder = folder->parent)
          outer.insert(folder);
      }
    }
    for (const Folder* folder : outer) {
      folder->listing.for_each([&](const Entry& entry) {
        if (entry.kind != EntryKind::folder) entry.ignore(folder->path, ignored);
      });
    }
  }

  std::string name_;
  Opening& opening_;
  FolderTree tree_;
  Homes homes_;
  std::optional<FoundTables> tables_;
};

}  // namespace

Dataset open_folder(const std::string& root, Opening& opening) {
  constexpr int kDeepestArchive = 2;
  const IgnoredFiles before = opening.ignored;
  for (int depth = 0;; ++depth) {
    opening.ignored = before;
    FolderReader reader(root, opening);
    if (Dataset dataset = reader.read(); !dataset.kind.empty()) return dataset;
    if (depth < kDeepestArchive && reader.mount_archives()) continue;
    opening.ignored.warn(opening.context.observer);
    reader.refuse();
  }
}

}  // namespace flatout::inline data
