#include "hub/published_hash.h"

#include <fmt/ranges.h>
#include <nettle/sha1.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <fstream>

#include "base/files.h"

namespace flatout::inline hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSha1Digits = std::size_t{2} * SHA1_DIGEST_SIZE;
constexpr std::size_t kSha256Digits = std::size_t{2} * SHA256_DIGEST_SIZE;

const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::string sha1_of(std::string_view header, std::string_view content) {
  sha1_ctx state{};
  sha1_init(&state);
  for (const std::string_view part : {header, content})
    sha1_update(&state, part.size(), bytes_of(part));
  std::array<std::uint8_t, SHA1_DIGEST_SIZE> digest{};
  sha1_digest(&state, digest.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

PublishedHash::PublishedHash(std::string digits) : digits_(std::move(digits)) {
  sha256_init(&sha256_);
}

bool PublishedHash::is_one(std::string_view etag) {
  return (etag.size() == kSha1Digits || etag.size() == kSha256Digits) &&
         etag.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void PublishedHash::add(std::string_view bytes) {
  if (digits_.size() == kSha1Digits) {
    content_ += bytes;
  } else if (!bytes.empty()) {
    sha256_update(&sha256_, bytes.size(), bytes_of(bytes));
  }
}

bool PublishedHash::matches() const {
  if (digits_.size() == kSha1Digits) {
    // Some mirrors give the SHA-1 of the content alone.
    return digits_ == sha1_of(fmt::format("blob {}{}", content_.size(), '\0'), content_) ||
           digits_ == sha1_of("", content_);
  }
  sha256_ctx state = sha256_;
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  sha256_digest(&state, digest.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, "")).starts_with(digits_);
}

bool has_published_hash(const fs::path& file, const std::string& digits, const fs::path& memory) {
  const MappedFile mapped(file);
  const std::string_view content(reinterpret_cast<const char*>(mapped.bytes().data()),
                                 mapped.bytes().size());
  const std::string quick = fmt::format("{:016x}", XXH3_64bits(content.data(), content.size()));
  std::string remembered;
  if (!memory.empty()) std::ifstream(memory / digits) >> remembered;
  if (remembered == quick) return true;
  PublishedHash hash(digits);
  hash.add(content);
  if (!hash.matches()) return false;
  if (!memory.empty()) {
    // If this fails or is cut short, the next start is only slower.
    std::error_code ignored;
    fs::create_directories(memory, ignored);
    std::ofstream(memory / digits) << quick;
  }
  return true;
}

fs::path checked_hashes_folder() {
  const fs::path cache = cache_folder();
  return cache.empty() ? cache : cache / "checked-downloads";
}

}  // namespace flatout::inline hub
