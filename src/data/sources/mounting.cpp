#include "data/sources/mounting.h"

#include <set>

#include "base/error.h"
#include "data/sources/tar.h"
#include "data/sources/tar_index.h"
#include "data/sources/zip_index.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

struct IsShard {};

ArchiveIndex index_tar_of_folders(const InputFile& file) {
  const TarIndex tar = index_tar(file, /*until_label=*/true);
  std::set<std::string_view> names;
  ArchiveIndex index{.lost = tar.lost()};
  for (const TarMember& member : tar.files) {
    if (!names.insert(member.name).second || extension_of(member.name) == "cls") throw IsShard();
    index.members.push_back({.name = member.name,
                             .offset = member.offset,
                             .size = member.size,
                             .order = std::ssize(index.members)});
  }
  if (index.members.empty()) throw IsShard();
  return index;
}

}  // namespace

bool mount_archive(const std::string& path, Opening& opening) {
  if (opening.files.is_folder(path)) return true;
  const std::string start = opening.files.read_start(path, 512);
  const bool is_zip = start.starts_with("PK\3\4") || extension_of(path) == "zip";
  if (!is_zip && !is_tar(path, start)) return false;
  try {
    const LocalFile local = opening.files.local(path);
    opening.files.mount(
        std::make_shared<Archive>(path, local.path, is_zip ? index_zip : index_tar_of_folders));
  } catch (const IsShard&) {
    return false;
  } catch (const BadImage& fault) {
    reject("{} cannot be read as {}: {}; download it again, or unpack it and give the folder", path,
           is_zip ? "a zip" : "a tar file", fault.what());
  }
  return true;
}

void mount_archives_in(const std::string& path, Opening& opening) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string step = path.substr(0, end);
    if (opening.files.is_file(step)) mount_archive(step, opening);
  }
}

}  // namespace flatout::inline data
