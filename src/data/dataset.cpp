#include "data/dataset.h"

#include <system_error>

#include "base/error.h"
#include "data/sources/clips.h"
#include "data/sources/containers.h"
#include "data/sources/folder_layout.h"
#include "data/sources/folders.h"
#include "data/sources/idx.h"
#include "data/sources/mounting.h"
#include "data/sources/pack.h"
#include "data/sources/pack_format.h"
#include "data/sources/tables/manifest.h"
#include "data/sources/tables/table_shape.h"
#include "data/sources/tar.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

void check_exists(const fs::path& path, const DataFiles& files) {
  if (files.is_file(path) || files.is_folder(path)) return;
  std::error_code error;
  if (!fs::exists(fs::status(path, error)))
    reject("cannot open {}: {}; check the path", path.string(), error.message());
  reject("{} is neither a folder nor a regular file; save the data first", path.string());
}

// The flags for tables did their work when it was made.
Dataset open_checked_pack(const std::string& file, const Opening& opening) {
  Dataset dataset = open_pack(file, opening);
  if (opening.reading.group_column.empty() || !opening.finds_groups() || opening.one_part)
    return dataset;
  for (std::int64_t index = 0; index < dataset.train->size(); ++index) {
    if (dataset.train->group_of(index) != 0) return dataset;
  }
  reject("{} has no groups; give --group-column to `flatout data pack`, and pack the data again",
         file);
}

Dataset open_file(const std::string& file, Opening& opening) {
  const std::string start = opening.files.read_start(file, 512);
  const std::string extension = extension_of(file);
  if (is_idx_images_name(fs::path(file).filename().native()))
    return open_containers(Container::idx, {file}, opening);
  if (start.starts_with(kPackMagic) || extension == "pack") return open_checked_pack(file, opening);
  if (is_tar(file, start)) return open_containers(Container::tar, {file}, opening);
  if (start.starts_with("PAR1") || extension == "parquet")
    return open_containers(Container::parquet, {file}, opening);
  if (extension == "bin") return open_containers(Container::cifar, {file}, opening);
  if (is_table_name(file) || extension == "json") return open_manifest(file, opening);
  reject(
      "{} is not a data set; give a folder, a zip, a CSV, TSV or JSON Lines table, Parquet, an IDX "
      "images file, a CIFAR batch, an uncompressed tar file or a pack",
      file);
}

// Every image in a zip, as in a folder; empty if it has none.
Dataset open_all_images(const std::string& archive, Opening& opening) {
  const auto source = std::make_shared<FileSource>(opening.files);
  IgnoredFiles ignored = opening.ignored;
  add_unlabelled_images(archive, *source, ignored, opening.context, opening.files);
  if (source->size() == 0) return {};
  opening.ignored = std::move(ignored);
  return {"zip", source};
}

}  // namespace

Dataset dataset_of_parts(std::string kind, std::map<Part, std::shared_ptr<const Source>> parts) {
  Dataset dataset{std::move(kind), parts[Part::train], parts[Part::validation], parts[Part::test]};
  if (!dataset.train) std::swap(dataset.train, dataset.validation);
  if (!dataset.train) std::swap(dataset.train, dataset.test);
  return dataset;
}

bool has_dataset_name(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) &&
         (is_idx_images_name(path.filename().native()) || is_table_name(path.native()) ||
          is_one_of(extension_of(path.native()), {"pack", "tar", "zip", "parquet", "bin"}));
}

Dataset open_dataset(const fs::path& path, Opening& opening) {
  opening.files.take_frames(opening.reading.frames);
  mount_archives_in(path, opening);
  check_exists(path, opening.files);
  Dataset dataset;
  if (!opening.files.is_folder(path)) {
    dataset = open_file(path, opening);
  } else if (!opening.needs_labels && opening.files.is_file(path) &&
             !opening.files.is_in_tar(with_slash(path))) {
    dataset = open_all_images(path, opening);
  }
  if (dataset.kind.empty() && opening.files.is_folder(path)) dataset = open_folder(path, opening);
  opening.ignored.warn(opening.context.observer);
  if (dataset.kind.empty())
    reject(
        "{} has no labelled images; a table needs a column of labels, and a tar shard a member "
        "NAME.cls for each NAME.jpg",
        path.string());
  for (auto* part : {&dataset.train, &dataset.validation, &dataset.test})
    *part = as_clips_if_any(*part, opening.files);
  return dataset;
}

}  // namespace flatout::inline data
