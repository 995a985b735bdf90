#include "data/sources/tar_index.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/modules.h"
#include "data/sources/names.h"
#include "data/sources/tar_module.h"

namespace flatout::inline data {
namespace {

std::string normal(const std::filesystem::path& name) {
  return name.lexically_normal().relative_path();
}

struct Link {
  std::string name;
  std::string target;
};

void resolve_links(const std::vector<Link>& links, TarIndex& index) {
  if (links.empty()) return;
  std::map<std::string, TarMember> by_name;
  for (const TarMember& file : index.files) by_name[file.name] = file;
  for (const Link& link : links) {
    if (const auto target = by_name.find(link.target); target != by_name.end()) {
      index.files.push_back({link.name, target->second.offset, target->second.size});
    } else {
      index.unresolved_links.push_back(link.name);
    }
  }
}

}  // namespace

std::vector<SkippedFile> TarIndex::lost() const {
  std::vector<SkippedFile> lost;
  if (!damage.empty()) lost.push_back({"", "the rest of a shard: " + damage});
  for (const std::string& link : unresolved_links) lost.push_back({link, "dead link"});
  for (const std::string& name : sparse_files)
    lost.push_back({name, "sparse member; make the archive without --sparse"});
  return lost;
}

TarIndex index_tar(const InputFile& archive, bool until_label) {
  TarIndex index;
  std::vector<Link> links;
  std::vector<Link> symbolic_links;
  const auto take = [&](const TarHeader& header) {
    using Kind = TarHeader::Kind;
    const std::filesystem::path name = normal(header.name);
    if (header.kind == Kind::sparse_file) index.sparse_files.push_back(name);
    if (header.kind == Kind::hard_link) links.push_back({name, normal(header.link)});
    if (header.kind == Kind::symbolic_link)
      symbolic_links.push_back({name, normal(name.parent_path() / header.link)});
    if (header.kind != Kind::file) return true;
    index.files.push_back({name, header.offset, header.size});
    return !until_label || extension_of(name.native()) != "cls";
  };
  load_module<ListTar>("tar")(archive.descriptor(), archive.size(), take, index.damage);
  resolve_links(links, index);
  resolve_links(symbolic_links, index);  // which may lead to hard links
  return index;
}

}  // namespace flatout::inline data
