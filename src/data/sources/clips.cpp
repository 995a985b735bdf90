#include "data/sources/clips.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/modules.h"
#include "data/checksum.h"
#include "data/tags.h"

namespace flatout::inline data {
namespace {

std::uint64_t checksum_of_numbers(const std::vector<std::uint64_t>& numbers) {
  return checksum({reinterpret_cast<const std::uint8_t*>(numbers.data()),
                   numbers.size() * sizeof(std::uint64_t)});
}

// Of all of a small file, and of evenly spread pieces of a large one.
std::uint64_t checksum_of_video(const SeekableFile& file) {
  constexpr std::int64_t kHashedPieceBytes = 1 << 16;
  constexpr std::int64_t kMostPieces = 256;
  const std::int64_t step = std::max(kHashedPieceBytes, file.size / kMostPieces);
  std::vector<std::uint8_t> piece(kHashedPieceBytes);
  std::vector<std::uint64_t> sums{static_cast<std::uint64_t>(file.size)};
  for (std::int64_t offset = 0; offset < file.size; offset += step) {
    const std::int64_t count = std::min(kHashedPieceBytes, file.size - offset);
    file.read(piece.data(), offset, count);
    sums.push_back(checksum(Bytes(piece).first(count)));
  }
  return checksum_of_numbers(sums);
}

bool are_mostly_videos(const Source& source) {
  constexpr std::int64_t kEnoughNames = 500;
  const std::int64_t count = std::min(source.size(), kEnoughNames);
  std::int64_t videos = 0;
  for (std::int64_t place = 0; place < count; ++place)
    videos += has_video_extension(source.name(place * source.size() / count)) ? 1 : 0;
  return 2 * videos > count;
}

std::string folder_of_frame(const std::string& frame, const std::string& class_id) {
  const std::filesystem::path folder = std::filesystem::path(frame).parent_path();
  if (!class_id.empty() && folder.filename() == class_id) {
    reject(
        "{} lies directly in the folder of its class, so it is no frame of a clip; give each "
        "clip's "
        "frames a folder of their own, or leave out --frames",
        frame);
  }
  return folder.empty() ? "." : folder.string();
}

}  // namespace

void ClipSource::add_stretch(const std::string& video, Stretch stretch) {
  add(video, "", "");
  stretches_.push_back(stretch);
}

std::optional<Stretch> ClipSource::stretch_of(std::int64_t index) const {
  return stretches_.empty() ? std::nullopt : std::optional(stretches_[index]);
}

std::unique_ptr<Video> ClipSource::open_video(std::int64_t index) const {
  static OpenVideo& open = load_module<OpenVideo>("ffmpeg");
  std::unique_ptr<Video> video;
  open(files().open(name(index)), video);
  return video;
}

std::vector<std::string> ClipSource::frame_files(std::int64_t index) const {
  const std::string path = name(index);
  if (!files().is_folder(path)) return {path};
  std::vector<std::string> frames;
  try {
    frames = files().names_in(path);
  } catch (const std::system_error& error) {
    throw BadImage("the folder cannot be read: " + error.code().message());
  }
  std::erase_if(frames, [](const std::string& file) {
    return is_hidden(file) || !is_decodable(format_of_extension(extension_of(file)));
  });
  if (frames.empty()) throw BadImage("the folder has no frames");
  std::ranges::sort(frames, [](const std::string& one, const std::string& other) {
    return ::strverscmp(one.c_str(), other.c_str()) < 0;
  });
  for (std::string& frame : frames) frame.insert(0, with_slash(path));
  return frames;
}

Record ClipSource::read(std::int64_t index, Buffer& /*buffer*/) const {
  return {.clips = this, .clip = index};
}

std::uint64_t ClipSource::content_key(std::int64_t index, const Record& /*record*/) const {
  if (has_video_extension(name(index))) return checksum_of_video(files().open(name(index)));
  Buffer buffer;
  std::vector<std::uint64_t> sums;
  for (const std::string& frame : frame_files(index))
    sums.push_back(checksum(files().read(frame, buffer)));
  return sums.size() == 1 ? sums[0] : checksum_of_numbers(sums);
}

std::uint64_t ClipSource::sketch(std::int64_t index, Buffer& buffer) const {
  return files().sketch(frame_files(index)[0], buffer);
}

std::shared_ptr<const Source> as_clips_if_any(std::shared_ptr<const Source> source,
                                              const DataFiles& files) {
  if (!source) return source;
  const bool are_files = dynamic_cast<const FileSource*>(source.get()) != nullptr;
  if (!are_files && files.takes_clips())
    reject("{} is a still image, but clips are wanted; give videos, or folders of frames",
           source->name(0));
  const bool are_videos = are_files && are_mostly_videos(*source);
  if (!are_videos && !files.takes_clips()) return source;

  const auto clips = std::make_shared<ClipSource>(files);
  std::map<std::string, int> class_of_folder;
  for (std::int64_t index = 0; index < source->size(); ++index) {
    std::string path = source->name(index);
    const int own = source->class_of(index);
    const std::string& class_id = source->class_ids()[own];
    if (!are_videos && has_image_extension(path) && !has_video_extension(path)) {
      path = folder_of_frame(path, class_id);
      const auto [earlier, is_new] = class_of_folder.emplace(path, own);
      if (earlier->second != own) {
        reject(
            "the frames in {} have different labels, \"{}\" and \"{}\"; give each clip's frames a "
            "folder of their own, or leave out --frames",
            path, shown_label(source->class_ids()[earlier->second]), shown_label(class_id));
      }
      if (!is_new) continue;
    }
    clips->add("", path, class_id, source->group_of(index));
  }
  return clips;
}

std::shared_ptr<const Source> cut_into_stretches(const Source& source, double seconds,
                                                 std::vector<SkippedFile>& skipped) {
  const ClipSource* whole = source.clips();
  if (whole == nullptr)
    reject("--every is for videos, and {} is none; leave it out", source.name(0));
  const auto stretches = std::make_shared<ClipSource>(whole->files());
  for (std::int64_t index = 0; index < whole->size(); ++index) {
    const std::string path = whole->name(index);
    try {
      if (!has_video_extension(path))
        throw BadImage("it is no video, so it has no times for --every");
      const double length = whole->open_video(index)->seconds();
      // What is left at the end joins the last stretch, unless it is half of one.
      const std::int64_t count = std::max(1LL, std::llround(length / seconds));
      for (std::int64_t place = 0; place < count; ++place) {
        const auto start = [&](std::int64_t which) { return static_cast<double>(which) * seconds; };
        stretches->add_stretch(path, {start(place), place + 1 < count ? start(place + 1) : length});
      }
    } catch (const BadImage& fault) {
      skipped.push_back({path, fault.what()});
    }
  }
  return stretches;
}

}  // namespace flatout::inline data
