#include "data/sources/containers.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/sources/cifar.h"
#include "data/sources/idx.h"
#include "data/sources/parquet.h"
#include "data/sources/tar.h"

namespace flatout::inline data {
namespace {

Dataset open_idx_files(std::vector<std::string> paths, Opening& opening) {
  // Unpacking tends to leave the gzipped file beside its content.
  std::erase_if(paths, [&, all = paths](const std::string& path) {
    return extension_of(path) == "gz" &&
           std::ranges::count(all, path.substr(0, path.size() - 3)) > 0;
  });
  std::map<Part, std::string> named;
  for (const std::string& path : paths) {
    const Part part = std::min(part_mentioned_in(path.substr(path.rfind('/') + 1)), Part::train);
    if (const auto [other, added] = named.emplace(part, path); !added) {
      reject("{} and {} are different IDX sets; give one images file as DATA, and one as --val",
             other->second, path);
    }
  }
  if (paths.size() == 1) return {"IDX file", open_idx(paths[0], opening.files)};
  std::map<Part, std::shared_ptr<const Source>> parts;
  for (const auto& [part, path] : named) {
    parts[part] = open_idx(path, opening.files);
    if (opening.skips_parts())
      return {"IDX files", nullptr, parts[Part::validation], parts[Part::test]};
  }
  return dataset_of_parts("IDX files", parts);
}

}  // namespace

Dataset open_containers(Container kind, const std::vector<std::string>& paths, Opening& opening) {
  if (kind == Container::parquet) return open_parquet(paths, opening);
  if (kind == Container::cifar) return open_cifar(paths, opening);
  refuse_table_flags(paths[0], opening);
  return kind == Container::idx ? open_idx_files(paths, opening) : open_tar_shards(paths, opening);
}

Dataset open_containers_in(const std::vector<const Folder*>& folders, Opening& opening) {
  std::map<Container, std::vector<std::string>> found;
  for (const Folder* folder : folders) {
    if (folder->own_containers == 0) continue;
    for (const std::string& path : folder->files(
             [](std::string_view name) { return container_named(name) != Container::none; })) {
      found[container_named(path.substr(folder->path.size()))].push_back(path);
    }
  }
  return found.empty() ? Dataset()
                       : open_containers(found.begin()->first, found.begin()->second, opening);
}

void refuse_table_flags(const std::string& data, const Opening& opening) {
  const ReadOptions& reading = opening.reading;
  if (opening.one_part) return;
  for (const auto& [flag, value] : {std::pair("--images", reading.images),
                                    {"--label-column", reading.label_column},
                                    {"--group-column", reading.group_column}}) {
    if (!value.empty() && value != "none") {
      reject(
          "{} needs a table that lists the images, and {} has none; leave the flag out, or give "
          "the table as DATA",
          flag, data);
    }
  }
}

}  // namespace flatout::inline data
