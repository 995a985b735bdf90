#include "data/sources/listing.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <vector>

#include "data/sources/input_file.h"
#include "data/sources/names.h"
#include "image/image.h"

namespace flatout::inline data {
namespace {

// Some data sets have one of these beside every image, and opening them all would slow the scan.
bool is_annotation(std::string_view extension) {
  constexpr auto kExtensions =
      std::to_array<std::string_view>({"txt", "json", "xml", "cls", "csv", "npy", "mat"});
  return std::ranges::find(kExtensions, extension) != kExtensions.end();
}

Entry classify(const std::string& folder, const dirent& found) {
  const std::string_view name = static_cast<const char*>(found.d_name);
  if (is_hidden(name)) return {EntryKind::hidden, Format::unknown, name};
  const auto path = [&] { return folder + std::string(name); };
  bool is_folder = found.d_type == DT_DIR;
  if (found.d_type == DT_LNK || found.d_type == DT_UNKNOWN) {
    struct stat status {};
    // A dead link named like an image stays a sample, and is reported when it is read.
    if (::stat(path().c_str(), &status) != 0 && !has_image_extension(name)) {
      return {EntryKind::dead_link, Format::unknown, name};
    }
    is_folder = S_ISDIR(status.st_mode);
  }
  if (is_folder) return {EntryKind::folder, Format::unknown, name};
  Buffer buffer;
  return classify_file(name, [&] {
    try {
      const InputFile file(path().c_str());
      return file.read(0, std::min<std::int64_t>(file.size(), kSignatureBytes), buffer);
    } catch (const BadImage&) {
      return Bytes();
    }
  });
}

// A RAW file beside its JPEG, or a DICOM file beside the PNG made of it, is not a lost image.
// `starts` are sorted by name, so files that differ only in their extensions are neighbours.
void demote_originals(std::string& entries, const std::vector<std::size_t>& starts) {
  const auto format_at = [&](std::size_t place) {
    return static_cast<Format>(entries[starts[place] + 1]);
  };
  const auto stem_at = [&](std::size_t place) {
    const std::string_view name(&entries[starts[place] + 2]);
    return name.substr(0, name.rfind('.'));
  };
  constexpr std::size_t kNear = 4;
  for (std::size_t place = 0; place < starts.size(); ++place) {
    if (!is_unsupported(format_at(place))) continue;
    for (std::size_t other = place - std::min(place, kNear);
         other < std::min(starts.size(), place + kNear + 1); ++other) {
      if (is_decodable(format_at(other)) && stem_at(other) == stem_at(place)) {
        entries[starts[place]] = static_cast<char>(EntryKind::other);
      }
    }
  }
}

}  // namespace

void Entry::ignore(const std::string& folder_with_slash, IgnoredFiles& ignored) const {
  const std::string path = folder_with_slash + std::string(name);
  if (kind == EntryKind::hidden) {
    ignored.add(path, "hidden or system file");
  } else if (kind == EntryKind::dead_link) {
    ignored.add_lost(path, "dead link");
  } else if (kind == EntryKind::image) {
    ignored.add_lost(path, "image outside the class folders");
  } else if (kind == EntryKind::still) {
    ignored.add(path, "image among videos (--frames 1 takes the images)");
  } else if (format == Format::video) {
    ignored.add(path, "video among images (--frames 8 takes the videos)");
  } else if (format < Format::unknown) {
    ignored.add(path, fmt::format("{} file beside an image of the same name", format_name(format)));
  } else {
    ignored.add(path, "not an image");
  }
}

void Listing::add(const Entry& entry) {
  packed += {static_cast<char>(entry.kind), static_cast<char>(entry.format)};
  packed.append(entry.name).push_back('\0');
}

std::int64_t Listing::count(EntryKind kind) const {
  std::int64_t total = 0;
  for_each([&](const Entry& entry) { total += entry.kind == kind ? 1 : 0; });
  return total;
}

std::int64_t Listing::videos() const {
  std::int64_t total = 0;
  for_each([&](const Entry& entry) { total += entry.format == Format::video ? 1 : 0; });
  return total;
}

void Listing::take_videos() {
  Listing taken;
  for_each([&](Entry entry) {
    if (entry.kind == EntryKind::image) entry.kind = EntryKind::still;
    if (entry.format == Format::video) entry.kind = EntryKind::image;
    taken.add(entry);
  });
  *this = std::move(taken);
}

Entry classify_file(std::string_view name, const std::function<Bytes()>& leading_bytes) {
  const std::string extension = extension_of(name);
  Format format = format_of_extension(extension);
  // Many RAW formats are TIFF by their content.
  if (!is_decodable(format) && format != Format::camera_raw && !is_annotation(extension)) {
    const Format content = format_of_content(leading_bytes());
    if (content != Format::unknown) format = content;
  }
  // One of a type that is not supported counts as a sample that cannot be read.
  return {format < Format::video ? EntryKind::image : EntryKind::other, format, name};
}

Listing list_folder(const std::string& folder_with_slash, const std::function<void()>& on_entry) {
  const auto close = [](DIR* opened) { ::closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> folder(::opendir(folder_with_slash.c_str()));
  if (!folder) throw std::system_error(errno, std::generic_category());
  Listing found_entries;
  const std::string& unsorted = found_entries.packed;
  std::vector<std::size_t> starts;
  for (;;) {
    errno = 0;
    const dirent* found = ::readdir(folder.get());
    if (found == nullptr) break;
    const Entry entry = classify(folder_with_slash, *found);
    if (entry.name == "." || entry.name == "..") continue;
    starts.push_back(unsorted.size());
    found_entries.add(entry);
    on_entry();
  }
  if (errno != 0) throw std::system_error(errno, std::generic_category());
  const auto name_at = [&](std::size_t start) { return std::string_view(&unsorted[start + 2]); };
  std::ranges::sort(starts, {}, name_at);
  demote_originals(found_entries.packed, starts);
  Listing listing;
  listing.packed.reserve(unsorted.size());
  for (const std::size_t start : starts) {
    listing.packed.append(unsorted, start, name_at(start).size() + 3);
  }
  return listing;
}

}  // namespace flatout::inline data
