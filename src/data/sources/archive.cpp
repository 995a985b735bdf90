#include "data/sources/archive.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <new>

#include "data/sources/names.h"
#include "image/byte_order.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

using Coding = ArchiveMember::Coding;

constexpr std::int64_t kPieceBytes = 1 << 20;
constexpr std::size_t kLongestName = 4096;
constexpr int kDeepestFolder = 64;

[[noreturn]] void refuse_damage() { throw BadImage("its place in the zip is damaged"); }

// libdeflate is several times as quick as zlib, but cannot stop early or go piece by piece.
void inflate_whole(Bytes stored, std::uint8_t* out, std::int64_t size) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      kDecompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!kDecompressor) throw std::bad_alloc();
  if (libdeflate_deflate_decompress(kDecompressor.get(), stored.data(), stored.size(), out, size,
                                    nullptr) != LIBDEFLATE_SUCCESS) {
    refuse_damage();
  }
}

}  // namespace

Archive::Archive(const std::string& path, const std::string& local_path,
                 const std::function<ArchiveIndex(const InputFile&)>& make_index)
    : path_(path + '/'), file_(local_path.c_str()), index_(make_index(file_)) {
  std::vector<ArchiveMember> listed = std::move(index_.members);
  std::ranges::stable_sort(listed, {}, &ArchiveMember::name);
  index_.members.clear();
  index_.members.reserve(listed.size());
  for (std::size_t at = 0; at < listed.size(); ++at) {
    const std::string& name = listed[at].name;
    if (name.size() > kLongestName || std::ranges::count(name, '/') > kDeepestFolder ||
        name.find('\0') != std::string::npos) {
      index_.lost.push_back({name.substr(0, 200), "member with an impossible name"});
    } else if (at + 1 == listed.size() || listed[at + 1].name != name) {
      index_.members.push_back(std::move(listed[at]));
    } else if (!name.ends_with('/')) {
      index_.lost.push_back({name, "replaced by a later member of its name"});
    }
  }
}

const ArchiveMember* Archive::find(std::string_view name) const {
  const auto found =
      std::ranges::lower_bound(index_.members, name, std::less(), &ArchiveMember::name);
  return found != index_.members.end() && found->name == name && !name.ends_with('/') ? &*found
                                                                                      : nullptr;
}

bool Archive::has_folder(std::string_view name_with_slash) const {
  const auto found =
      std::ranges::lower_bound(index_.members, name_with_slash, std::less(), &ArchiveMember::name);
  return name_with_slash.empty() ||
         (found != index_.members.end() && found->name.starts_with(name_with_slash));
}

std::vector<ScannedFolder> Archive::scan(std::string_view folder, IgnoredFiles& ignored) const {
  for (const SkippedFile& lost : index_.lost) {
    if (lost.path.starts_with(folder)) ignored.add_lost(path_ + lost.path, lost.reason);
  }
  std::map<std::string_view, Listing> listings{{"", {}}};
  std::string_view hidden = "/";  // the folder that is being passed over
  Buffer buffer;
  for (const ArchiveMember& member : index_.members) {
    if (!member.name.starts_with(folder)) continue;
    const std::string_view path = std::string_view(member.name).substr(folder.size());
    for (std::size_t start = 0; start < path.size() && !path.starts_with(hidden);) {
      const std::size_t slash = path.find('/', start);
      const std::string_view name = path.substr(start, slash - start);
      Listing& listing = listings[path.substr(0, start)];
      if (is_hidden(name)) {
        listing.add({EntryKind::hidden, Format::unknown, name});
        if (slash != std::string_view::npos) hidden = path.substr(0, slash + 1);
        break;
      }
      if (slash == std::string_view::npos) {
        listing.add(classify_file(name, [&] {
          try {
            return read_start(member, kSignatureBytes, buffer);
          } catch (const BadImage&) {
            return Bytes();
          }
        }));
        break;
      }
      start = slash + 1;
      if (listings.try_emplace(path.substr(0, start)).second)
        listing.add({EntryKind::folder, Format::unknown, name});
    }
  }
  std::vector<ScannedFolder> folders;
  for (auto& [path, listing] : listings)
    folders.push_back({std::string(path), {}, std::move(listing)});
  return folders;
}

std::int64_t Archive::content_offset(const ArchiveMember& member) const {
  if (member.coding == Coding::tar) return member.offset;
  std::array<std::uint8_t, 30> header{};
  file_.read_into(header.data(), member.offset, header.size());
  if (!has_text_at(header, 0, "PK\3\4")) refuse_damage();
  return member.offset + std::ssize(header) + little_endian(header, 26, 2) +
         little_endian(header, 28, 2);
}

Bytes Archive::read(const ArchiveMember& member, Buffer& buffer) const {
  if (member.coding == Coding::zip_deflated) {
    check_file_size(member.size);
    thread_local Buffer stored;
    inflate_whole(file_.read(content_offset(member), member.stored_size, stored),
                  buffer.reset(member.size), member.size);
  } else {
    file_.read(content_offset(member), member.size, buffer);
  }
  if (member.coding != Coding::tar && libdeflate_crc32(0, buffer.data(), member.size) != member.crc)
    refuse_damage();
  return buffer.bytes();
}

void Archive::stream_start(const ArchiveMember& member, std::int64_t count,
                           const std::function<void(Bytes)>& take) const {
  const std::int64_t start = content_offset(member);
  const std::int64_t piece = std::clamp<std::int64_t>(count, 1024, kPieceBytes);
  Buffer in;
  if (member.coding != Coding::zip_deflated) {
    for (std::int64_t done = 0; done < count; done += piece)
      take(file_.read(start + done, std::min(piece, count - done), in));
    return;
  }
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  Buffer out;
  for (std::int64_t used = 0, done = 0; done < count;) {
    if (stream.avail_in == 0) {
      stream.avail_in =
          file_.read(start + used, std::min(piece, member.stored_size - used), in).size();
      stream.next_in = in.data();
      used += stream.avail_in;
    }
    const std::int64_t wanted = std::min(piece, count - done);
    stream.next_out = out.reset(wanted);
    stream.avail_out = wanted;
    const int status = inflate(&stream, Z_NO_FLUSH);
    done += wanted - stream.avail_out;
    if (status != Z_OK && (status != Z_STREAM_END || done < count)) refuse_damage();
    take(out.bytes().first(wanted - stream.avail_out));
  }
}

Bytes Archive::read_start(const ArchiveMember& member, std::int64_t count, Buffer& buffer) const {
  count = std::min(count, member.size);
  std::uint8_t* out = buffer.reset(count);
  stream_start(member, count, [&](Bytes piece) { out = std::ranges::copy(piece, out).out; });
  return buffer.bytes();
}

void Archive::stream(const ArchiveMember& member, const std::function<void(Bytes)>& take) const {
  std::uint32_t crc = 0;
  stream_start(member, member.size, [&](Bytes piece) {
    crc = libdeflate_crc32(crc, piece.data(), piece.size());
    take(piece);
  });
  if (member.coding != Coding::tar && crc != member.crc) refuse_damage();
}

std::uint64_t Archive::sketch(const ArchiveMember& member, Buffer& buffer) const {
  if (member.coding == Coding::tar) return file_.sketch(member.offset, member.size, buffer);
  return static_cast<std::uint64_t>(member.size) << 32U | member.crc;
}

}  // namespace flatout::inline data
