#include "data/sources/tar.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "data/sources/file_source.h"
#include "data/sources/folder_groups.h"
#include "data/sources/listing.h"
#include "data/sources/tar_index.h"
#include "data/sources/tar_pairs.h"
#include "image/byte_order.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kLongestLabel = 1024;

// A sample's folder is its shard, and its file is its member.
class TarSource : public FileSource {
 public:
  using Source::set_group;

  void add_member(const LocalFile& shard, const TarMember& member, std::string_view class_id,
                  std::uint64_t group) {
    add(shard.name, member.name, class_id, group);
    if (shard.unpacked) unpacked_.emplace(shard.name, shard);
    extents_.emplace_back(member.offset, member.size);
  }

  std::string name(std::int64_t index) const override { return folder(index) + '/' + file(index); }
  Record read(std::int64_t index, Buffer& buffer) const override {
    const auto [offset, size] = extents_[index];
    return {.encoded = InputFile(shard_of(index)).read(offset, size, buffer)};
  }
  std::uint64_t sketch(std::int64_t index, Buffer& buffer) const override {
    const auto [offset, size] = extents_[index];
    return InputFile(shard_of(index)).sketch(offset, size, buffer);
  }

 private:
  const char* shard_of(std::int64_t index) const {
    const auto found = unpacked_.find(folder(index));
    return (found == unpacked_.end() ? folder(index) : found->second.path).c_str();
  }

  std::map<std::string, LocalFile> unpacked_;  // the shards that lie in a zip
  std::vector<std::pair<std::int64_t, std::int64_t>> extents_;
};

struct LabelledMember {
  TarMember member;
  std::string class_id;
  Part part = Part::none;
  std::string below;  // its folder within its class's, if that gave the class
  std::uint64_t group = 0;
};

// What one shard holds, before it joins the others.
struct TarShard {
  std::vector<LabelledMember> images;
  std::vector<std::pair<std::string, Entry>> others;  // each entry's name is left empty
  std::vector<SkippedFile> lost;
};

void pair_with_labels(TarShard& shard, const std::vector<ClassMember>& labels) {
  std::vector<TarMember> members;
  for (LabelledMember& image : shard.images) members.push_back(std::move(image.member));
  shard.images.clear();
  for (PairedImage& image : pair_members(std::move(members), labels, shard.lost)) {
    shard.images.push_back(
        {.member = std::move(image.member), .class_id = image.class_id, .group = image.group});
  }
}

std::string_view first_folder(std::string_view path) {
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, slash + 1);
}

void label_by_folder(TarShard& shard) {
  // Folders that hold everything are wrappers, except a part and the last before the images.
  std::string wrapper;
  while (!shard.images.empty()) {
    const std::string_view name = shard.images[0].member.name;
    const std::string_view next = first_folder(name.substr(wrapper.size()));
    const std::string longer = wrapper + std::string(next);
    if (next.empty() || part_in_name(next).is_plain() ||
        !std::ranges::all_of(shard.images, [&](const LabelledMember& image) {
          const std::string& path = image.member.name;
          return path.starts_with(longer) && path.find('/', longer.size()) != std::string::npos;
        })) {
      break;
    }
    wrapper = longer;
  }
  for (LabelledMember& image : shard.images) {
    const std::string_view path = std::string_view(image.member.name).substr(wrapper.size());
    std::string_view folder = first_folder(path);
    if (folder.empty()) continue;
    const Part part = part_in_name(folder).is_plain() ? part_in_name(folder).part : Part::none;
    std::string_view below = first_folder(path.substr(folder.size()));
    // Unpacking often doubles a part's folder.
    if (below == folder) below = first_folder(path.substr(2 * folder.size()));
    if (part != Part::none && (!below.empty() || part != Part::train)) {
      image.part = part;
      folder = below;
    }
    if (folder.empty()) continue;
    image.class_id = folder.substr(0, folder.size() - 1);
    const std::string_view rest = path.substr(folder.data() + folder.size() - path.data());
    image.below = rest.substr(0, rest.rfind('/') + 1);
  }
}

TarShard read_shard(const fs::path& path) {
  const InputFile archive(path.c_str());
  TarIndex index = index_tar(archive);
  if (index.files.empty() && !index.damage.empty()) throw BadImage(index.damage);
  TarShard shard{.lost = index.lost()};
  std::vector<ClassMember> labels;
  Buffer buffer;
  for (TarMember& member : index.files) {
    const fs::path name = member.name;
    const auto read = [&](std::int64_t most) {
      return archive.read(member.offset, std::min(member.size, most), buffer);
    };
    Entry entry{EntryKind::hidden, Format::unknown};
    if (std::ranges::none_of(name, [](const fs::path& step) { return is_hidden(step.native()); })) {
      if (extension_of(member.name) == "cls" && member.size <= kLongestLabel) {
        const Bytes content = read(kLongestLabel);
        labels.push_back({member, std::string(trimmed(as_text(content)))});
        continue;
      }
      entry = classify_file(member.name, [&] { return read(kSignatureBytes); });
    }
    if (entry.kind == EntryKind::image) {
      shard.images.push_back({std::move(member)});
    } else {
      shard.others.emplace_back(member.name, Entry{entry.kind, entry.format});
    }
  }
  if (labels.empty()) label_by_folder(shard);
  if (!labels.empty()) pair_with_labels(shard, labels);
  return shard;
}

// Gathers the shards' samples. Those in folders below their classes wait for their groups.
class TarParts {
 public:
  explicit TarParts(Opening& opening) : opening_(opening) {}

  void add(const LocalFile& file, const TarShard& shard) {
    const fs::path path = file.name;
    const std::string prefix = path.string() + '/';
    IgnoredFiles& ignored = opening_.ignored;
    for (const auto& [name, entry] : shard.others) entry.ignore(prefix + name, ignored);
    for (const SkippedFile& lost : shard.lost) ignored.add_lost(prefix + lost.path, lost.reason);
    const Part named = std::min(part_mentioned_in(path.filename().native()), Part::train);
    for (const LabelledMember& image : shard.images) {
      if (image.class_id.empty()) {
        ignored.add_lost(prefix + image.member.name, "image without a label");
        continue;
      }
      Gathered& part = parts_[image.part == Part::none ? named : image.part];
      const std::string_view name = image.member.name;
      part.groups.add(image.class_id, image.below, name.substr(name.rfind('/') + 1));
      if (!image.below.empty()) part.in_folders.emplace_back(part.source->size(), image.below);
      part.source->add_member(file, image.member, image.class_id,
                              opening_.finds_groups() ? image.group : 0);
    }
  }

  std::map<Part, std::shared_ptr<const Source>> finish() {
    std::map<Part, std::shared_ptr<const Source>> sources;
    for (auto& [name, part] : parts_) {
      TarSource& source = *part.source;
      sources[name] = part.source;
      if (!opening_.finds_groups()) continue;
      part.groups.settle();
      for (const auto& [index, below] : part.in_folders) {
        source.set_group(index,
                         part.groups.group_of(source.class_ids()[source.class_of(index)], below));
      }
    }
    return sources;
  }

 private:
  struct Gathered {
    std::shared_ptr<TarSource> source = std::make_shared<TarSource>();
    FolderGroups groups;
    std::vector<std::pair<std::int64_t, std::string>> in_folders;
  };

  Opening& opening_;
  std::map<Part, Gathered> parts_;
};

}  // namespace

bool is_tar(std::string_view path, std::string_view start) {
  return has_text_at(as_bytes(start), 257, "ustar") || extension_of(path) == "tar";
}

Dataset open_tar_shards(const std::vector<std::string>& shards, Opening& opening) {
  TarParts gathered(opening);
  // A few shards at a time, because their indexes are far larger than the compact one.
  const std::int64_t total = std::ssize(shards);
  const std::int64_t group = opening.context.pool.size();
  for (std::int64_t first = 0; first < total; first += group) {
    if (first > 0) {
      opening.context.observer.progress(
          {.activity = "indexing shards", .unit = "files", .done = first, .total = total});
    }
    std::vector<TarShard> read(std::min(group, total - first));
    std::vector<LocalFile> files(read.size());
    opening.context.pool.parallel_for(std::ssize(read), [&](std::int64_t task, int /*worker*/) {
      try {
        files[task] = opening.files.local(shards[first + task]);
        read[task] = read_shard(files[task].path);
      } catch (const BadImage& fault) {
        reject("{} is not a readable tar file: {}; if it is compressed, decompress it first",
               shards[first + task], fault.what());
      }
    });
    for (std::size_t task = 0; task < read.size(); ++task) {
      gathered.add(files[task], read[task]);
    }
  }
  const auto parts = gathered.finish();
  if (parts.empty()) return {};
  return dataset_of_parts("tar shards", parts);
}

}  // namespace flatout::inline data
