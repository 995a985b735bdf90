#pragma once

#include <nettle/sha2.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace flatout::inline hub {

// Checks content against the hash under which it is published, in hexadecimal: a SHA-256 or its
// start, or with 40 digits, git's SHA-1.
class PublishedHash {
 public:
  explicit PublishedHash(std::string digits);

  // Whether an ETag is such a hash. A mirror may make up its own.
  static bool is_one(std::string_view etag);

  void add(std::string_view bytes);
  bool matches() const;

 private:
  std::string digits_;
  sha256_ctx sha256_{};
  std::string content_;  // for git's hash, which starts with the size; git holds only small files
};

// Whether a cached file has that hash. SHA-256 is too slow for every start, so once the file has
// passed, the folder `memory` keeps its XXH3, which is checked from then on. `memory` may be empty.
bool has_published_hash(const std::filesystem::path& file, const std::string& digits,
                        const std::filesystem::path& memory);

// Below flatout's own cache; empty if there is none.
std::filesystem::path checked_hashes_folder();

}  // namespace flatout::inline hub
