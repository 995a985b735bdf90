#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "data/ignored_files.h"
#include "image/format.h"

namespace flatout::inline data {

// A video is `other` until `take_videos` makes it the sample, and each image a `still`.
enum class EntryKind : std::uint8_t { image, folder, hidden, dead_link, other, still };

struct Entry {
  EntryKind kind;
  Format format;  // if it is known
  std::string_view name;

  // Files it under the reason that its kind gives.
  void ignore(const std::string& folder_with_slash, IgnoredFiles& ignored) const;
};

// What one folder holds, with the files sorted by name, packed into one string, as the scan index
// stores it.
struct Listing {
  std::string packed;  // for each entry: its kind, its format, its name and a zero byte

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t at = 0; at + 2 < packed.size();) {
      const std::string_view name(&packed[at + 2]);
      visit(Entry{static_cast<EntryKind>(packed[at]), static_cast<Format>(packed[at + 1]), name});
      at += name.size() + 3;
    }
  }
  void add(const Entry& entry);
  std::int64_t count(EntryKind kind) const;
  std::int64_t videos() const;
  void take_videos();
};

// A file is an image if its extension says so or, when that says nothing, if its first bytes do.
// `leading_bytes` is called only then.
Entry classify_file(std::string_view name, const std::function<Bytes()>& leading_bytes);

// Follows links. Calls `on_entry` for each entry as it goes. Throws std::system_error.
Listing list_folder(
    const std::string& folder_with_slash, const std::function<void()>& on_entry = [] {});

}  // namespace flatout::inline data
