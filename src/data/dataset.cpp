#include "data/dataset.h"

#include <algorithm>
#include <map>
#include <system_error>

#include "base/error.h"
#include "data/sources/folder_scan.h"
#include "data/sources/folders.h"
#include "data/sources/idx.h"
#include "data/sources/input_file.h"
#include "data/sources/manifest.h"
#include "data/sources/names.h"
#include "data/sources/pack.h"
#include "data/sources/pack_format.h"
#include "data/sources/tar.h"
#include "image/byte_order.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

// Also ends a chain of links that lead in a circle.
constexpr int kMostWrappers = 8;

using Paths = std::vector<fs::path>;

// What lies directly in a folder.
struct Contents {
  Listing listing;
  Paths folders;
  Paths idx_images;
  Paths archives;
  Paths tables;

  bool has_images() const { return listing.count(EntryKind::image) > 0; }
  std::ptrdiff_t part_folders() const {
    return std::ranges::count_if(folders, [](const fs::path& folder) {
      return part_named(folder.filename().native()) != Part::none;
    });
  }
  bool has_containers() const { return !idx_images.empty() || !archives.empty(); }
};

Contents contents_of(const fs::path& folder) {
  Contents contents;
  try {
    contents.listing = list_folder(with_slash(folder));
  } catch (const std::system_error& error) {
    reject("cannot read {}: {}; check its permissions", folder.string(), error.code().message());
  }
  contents.listing.for_each([&](const Entry& entry) {
    if (entry.kind == EntryKind::folder) contents.folders.push_back(folder / entry.name);
    if (entry.kind != EntryKind::other) return;
    const std::string extension = extension_of(entry.name);
    if (extension == "tar") contents.archives.push_back(folder / entry.name);
    if (extension == "csv" || extension == "tsv") contents.tables.push_back(folder / entry.name);
    if (!is_idx_images_name(entry.name)) return;
    // Unpacking tends to leave the gzipped file beside its content.
    const fs::path path = folder / entry.name;
    if (extension != "gz" || !fs::is_regular_file(folder / path.stem())) {
      contents.idx_images.push_back(path);
    }
  });
  return contents;
}

Dataset open_idx_files(const Paths& files, Opening& opening) {
  std::map<Part, fs::path> named;
  for (const fs::path& file : files) {
    const Part part = std::min(part_mentioned_in(file.filename().native()), Part::train);
    if (const auto [other, added] = named.emplace(part, file); !added) {
      reject("{} and {} are different IDX sets; give one images file as DATA, and one as --val",
             other->second.string(), file.string());
    }
  }
  std::map<Part, std::shared_ptr<const Source>> parts;
  for (const auto& [part, file] : named) {
    parts[part] = open_idx(file);
    if (opening.one_part && part == Part::validation) return {"IDX files", nullptr, parts[part]};
    if (opening.one_part && part == Part::test) return {"IDX files", nullptr, nullptr, parts[part]};
  }
  return dataset_of_parts("IDX files", parts);
}

Dataset open_folder(const fs::path& folder, Opening& opening, int depth);

// Opens train/ and the best of val/ and test/ that has labelled images. Empty if `folder` is not
// laid out so: "train" may also be a class of vehicles.
Dataset open_part_folders(const fs::path& folder, const Contents& contents, Opening& opening,
                          int depth) {
  std::multimap<Part, fs::path> parts;
  for (const fs::path& child : contents.folders) {
    const Part part = part_named(child.filename().native());
    if (part == Part::none) continue;
    const Contents inside = contents_of(child);
    if (!inside.folders.empty() || inside.has_containers()) parts.emplace(part, child);
  }
  if (parts.empty() || (contents.part_folders() < 2 && contents.folders.size() > 1)) {
    return {};
  }
  Dataset dataset;
  Paths used;
  for (const auto& [part, path] : parts) {
    auto& source = part == Part::train  ? dataset.train
                   : part == Part::test ? dataset.test
                                        : dataset.validation;
    if (source) continue;
    if (opening.one_part && dataset.evaluation_part()) {
      used.push_back(path);
      continue;
    }
    const Dataset inner = open_folder(path, opening, depth + 1);
    source = inner.train ? inner.train : inner.evaluation_part();
    if (!source) continue;
    used.push_back(path);
    dataset.kind = inner.kind;
  }
  if (!dataset.train && !opening.one_part) std::swap(dataset.train, dataset.validation);
  if (!dataset.train && !opening.one_part) std::swap(dataset.train, dataset.test);
  contents.listing.for_each([&](const Entry& entry) {
    const fs::path path = folder / entry.name;
    if (entry.kind != EntryKind::folder) {
      entry.ignore(with_slash(folder), opening.ignored);
    } else if (std::ranges::find(used, path) == used.end()) {
      opening.ignored.add_lost(path, "not a labelled part");
    }
  });
  return dataset;
}

bool is_wrapper(const Contents& contents, const Opening& opening) {
  if (contents.folders.size() != 1 || contents.has_containers()) return false;
  if (opening.known_classes.contains(contents.folders[0].filename())) return false;
  const Contents inside = contents_of(contents.folders[0]);
  return inside.folders.size() > 1 || !inside.has_images();
}

// Empty if it has no labelled images.
Dataset open_folder(const fs::path& folder, Opening& opening, int depth) {
  if (depth > kMostWrappers) return {};
  const Contents contents = contents_of(folder);
  if (Dataset parts = open_part_folders(folder, contents, opening, depth); !parts.kind.empty()) {
    return parts;
  }
  // train/ and test/ with no classes in them are not two classes.
  if (contents.part_folders() > 1 && contents.part_folders() == std::ssize(contents.folders))
    return {};
  if (is_wrapper(contents, opening)) return open_folder(contents.folders[0], opening, depth + 1);
  if (contents.folders.size() > (contents.has_containers() ? 1 : 0)) {
    auto source = open_class_folders(folder, opening);
    if (source->size() > 0) return {"class folders", std::move(source)};
  }
  if (!contents.idx_images.empty()) return open_idx_files(contents.idx_images, opening);
  if (!contents.archives.empty()) return open_tar_shards(contents.archives, opening);
  return {};
}

[[noreturn]] void reject_folder(const fs::path& folder) {
  const Contents contents = contents_of(folder);
  if (!contents.tables.empty()) {
    reject("{} has no class folders with images; if {} holds the labels, give that file instead",
           folder.string(), contents.tables[0].string());
  }
  reject("{} has {}; put each class's images in a folder of its own, or list them in a CSV file",
         folder.string(),
         contents.has_images() ? "images but no class folders" : "no labelled images");
}

Dataset open_file(const fs::path& file, Opening& opening) {
  if (is_idx_images_name(file.filename().native())) return {"IDX file", open_idx(file)};
  Buffer buffer;
  Bytes start;
  try {
    const InputFile input(file.c_str());
    start = input.read(0, std::min<std::int64_t>(input.size(), 512), buffer);
  } catch (const BadImage& fault) {
    reject("{}: {}; check its permissions", file.string(), fault.what());
  }
  const std::string extension = extension_of(file.native());
  if (has_text_at(start, 0, kPackMagic) || extension == "pack") return open_pack(file, opening);
  if (has_text_at(start, 257, "ustar") || extension == "tar")
    return open_tar_shards({file}, opening);
  if (extension == "csv" || extension == "tsv" || extension == "txt") {
    return open_manifest(file, opening);
  }
  reject(
      "{} is not a data set; give a folder, a CSV or TSV manifest, an IDX images file, an "
      "uncompressed tar file or a pack",
      file.string());
}

}  // namespace

Dataset dataset_of_parts(std::string kind, std::map<Part, std::shared_ptr<const Source>> parts) {
  Dataset dataset{std::move(kind), parts[Part::train], parts[Part::validation], parts[Part::test]};
  if (!dataset.train) std::swap(dataset.train, dataset.validation);
  if (!dataset.train) std::swap(dataset.train, dataset.test);
  return dataset;
}

bool has_dataset_name(const fs::path& path) {
  const std::string extension = extension_of(path.native());
  std::error_code absent;
  return fs::is_regular_file(path, absent) &&
         (is_idx_images_name(path.filename().native()) || extension == "pack" ||
          extension == "tar" || extension == "csv" || extension == "tsv");
}

Dataset open_dataset(const fs::path& path, Opening& opening) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject("cannot open {}: {}; check the path", path.string(), error.message());
  if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
    reject("{} is neither a folder nor a regular file; save the data first", path.string());
  }
  Dataset dataset =
      fs::is_directory(status) ? open_folder(path, opening, 0) : open_file(path, opening);
  opening.ignored.warn(opening.context.observer);
  if (dataset.kind.empty()) reject_folder(path);
  return dataset;
}

}  // namespace flatout
