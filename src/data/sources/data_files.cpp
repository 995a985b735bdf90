#include "data/sources/data_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/text_file.h"
#include "image/byte_order.h"
#include "image/image.h"
#include "image/preprocessing.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

template <class Read>
auto naming_faults(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const BadImage& fault) {
    reject("{}: {}; check the file and its permissions", path, fault.what());
  }
}

// Photo folders hold a few videos, and video folders a thumbnail or some frames.
bool are_videos_the_samples(const std::vector<ScannedFolder>& folders, std::optional<int> frames) {
  std::int64_t videos = 0;
  for (const ScannedFolder& folder : folders) videos += folder.listing.videos();
  if (videos == 0) return false;
  std::int64_t images = 0;
  std::int64_t folders_of_images = 0;
  for (const ScannedFolder& folder : folders) {
    const std::int64_t own = folder.listing.count(EntryKind::image);
    images += own;
    folders_of_images += own > 0 ? 1 : 0;
  }
  if (!frames) return videos > images;
  return *frames == 1 ? images == 0 : videos >= folders_of_images;
}

}  // namespace

void DataFiles::take_frames(std::optional<int> frames) {
  if (frames && (*frames < 1 || *frames > kMostFrames))
    reject("--frames is {}; give 1 to {}", *frames, kMostFrames);
  frames_ = frames;
}

void DataFiles::mount(std::shared_ptr<const Archive> archive) {
  archives_.push_back(std::move(archive));
}

std::pair<const Archive*, std::string> DataFiles::place_of(const std::string& path) const {
  // An archive within another was mounted after it.
  for (auto next = archives_.rbegin(); next != archives_.rend(); ++next) {
    const std::shared_ptr<const Archive>& archive = *next;
    if (!path.starts_with(archive->path())) continue;
    const std::string name = path.substr(archive->path().size());
    if (name.find("./") == std::string::npos) return {archive.get(), name};
    const std::string normal = fs::path(name).lexically_normal();
    return {archive.get(), normal == "." ? "" : normal};
  }
  return {};
}

std::pair<const Archive*, const ArchiveMember*> DataFiles::member_at(
    const std::string& path) const {
  const auto [archive, name] = place_of(path);
  if (archive == nullptr) return {};
  const ArchiveMember* member = archive->find(name);
  if (member == nullptr) throw BadImage("the file does not exist");
  return {archive, member};
}

bool DataFiles::is_file(const std::string& path) const {
  const auto [archive, name] = place_of(path);
  std::error_code absent;
  return archive != nullptr ? archive->find(name) != nullptr : fs::is_regular_file(path, absent);
}

bool DataFiles::is_folder(const std::string& path) const {
  const auto [archive, name] = place_of(with_slash(path));
  std::error_code absent;
  return archive != nullptr ? archive->has_folder(name) : fs::is_directory(path, absent);
}

bool DataFiles::is_in_tar(const std::string& path) const {
  const Archive* archive = place_of(path).first;
  return archive != nullptr && archive->is_tar();
}

std::vector<std::string> DataFiles::names_in(const std::string& folder) const {
  std::vector<std::string> names;
  if (const auto [archive, name] = place_of(with_slash(folder)); archive != nullptr) {
    IgnoredFiles unrelated;
    archive->scan(name, unrelated)[0].listing.for_each(
        [&](const Entry& entry) { names.emplace_back(entry.name); });
    return names;
  }
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder))
    names.push_back(entry.path().filename());
  return names;
}

std::vector<ScannedFolder> DataFiles::scan(const std::string& root, IgnoredFiles& ignored,
                                           Context context) const {
  const std::string prefix = with_slash(root);
  const auto [holder, name] = place_of(prefix);
  std::vector<ScannedFolder> folders =
      holder != nullptr ? holder->scan(name, ignored)
                        : scan_folders(root.empty() ? "." : root, ignored, context);
  for (const std::shared_ptr<const Archive>& archive : archives_) {
    if (archive.get() == holder || !archive->path().starts_with(prefix)) continue;
    const std::string below = archive->path().substr(prefix.size());
    const std::string parent = below.substr(0, below.rfind('/', below.size() - 2) + 1);
    if (std::ranges::find(folders, parent, &ScannedFolder::path) == folders.end()) continue;
    for (ScannedFolder& folder : archive->scan("", ignored)) {
      folder.path.insert(0, below);
      folders.push_back(std::move(folder));
    }
  }
  if (!archives_.empty()) std::ranges::sort(folders, {}, &ScannedFolder::path);
  if (are_videos_the_samples(folders, frames_)) {
    for (ScannedFolder& folder : folders) folder.listing.take_videos();
  }
  return folders;
}

Bytes DataFiles::read(const std::string& path, Buffer& buffer) const {
  if (const auto [archive, member] = member_at(path); member != nullptr)
    return archive->read(*member, buffer);
  const InputFile input(path.c_str());
  return input.read(0, input.size(), buffer);
}

std::uint64_t DataFiles::sketch(const std::string& path, Buffer& buffer) const {
  if (const auto [archive, member] = member_at(path); member != nullptr)
    return archive->sketch(*member, buffer);
  const InputFile input(path.c_str());
  return input.sketch(0, input.size(), buffer);
}

SeekableFile DataFiles::open(const std::string& path) const {
  if (const auto [archive, member] = member_at(path); member != nullptr) {
    const auto buffer = std::make_shared<Buffer>();
    const Bytes bytes = archive->read(*member, *buffer);
    return {std::ssize(bytes),
            [buffer, bytes](std::uint8_t* out, std::int64_t offset, std::int64_t count) {
              std::memcpy(out, bytes.data() + offset, count);
            }};
  }
  const auto input = std::make_shared<InputFile>(path.c_str());
  return {input->size(), [input](std::uint8_t* out, std::int64_t offset, std::int64_t count) {
            input->read_into(out, offset, count);
          }};
}

std::int64_t DataFiles::order_of(const std::string& path) const {
  const ArchiveMember* member = member_at(path).second;
  return member != nullptr ? member->order : 0;
}

std::string DataFiles::read_start(const std::string& path, std::int64_t count) const {
  return naming_faults(path, [&] {
    Buffer buffer;
    if (const auto [archive, member] = member_at(path); member != nullptr) {
      return std::string(as_text(archive->read_start(*member, count, buffer)));
    }
    const InputFile input(path.c_str());
    return std::string(as_text(input.read(0, std::min(count, input.size()), buffer)));
  });
}

std::string DataFiles::read_text(const std::string& path, std::int64_t most_bytes) const {
  return naming_faults(path, [&] {
    const auto [archive, member] = member_at(path);
    if (member == nullptr) return read_text_file(path, most_bytes);
    if (member->size > most_bytes)
      reject("{} is over the limit of {} bytes; split it", path, most_bytes);
    std::string text;
    archive->stream(*member, [&](Bytes piece) { text += as_text(piece); });
    return decode_text(std::move(text), path);
  });
}

std::string DataFiles::read_first_lines(const std::string& path) const {
  constexpr std::int64_t kStartBytes = 1 << 20;
  std::string start = read_start(path, kStartBytes);
  const bool is_whole = std::ssize(start) < kStartBytes;
  // The cut may fall within a pair of UTF-16 codes, but not beside a code with a zero byte.
  if (const std::size_t zero = start.rfind('\0'); !is_whole && zero != std::string::npos)
    start.resize((zero | 1U) + 1);
  std::string text = decode_text(std::move(start), path);
  if (!is_whole) text.resize(std::min(text.size(), text.rfind('\n')));
  return text;
}

LocalFile DataFiles::local(const std::string& path) const {
  return naming_faults(path, [&]() -> LocalFile {
    const auto [archive, member] = member_at(path);
    if (member == nullptr) return {path, path};
    const auto unpacked = std::make_shared<ScratchFile>();
    archive->stream(*member, [&](Bytes piece) { unpacked->append(piece); });
    return {path, unpacked->path(), unpacked};
  });
}

}  // namespace flatout::inline data
