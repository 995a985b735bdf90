#include "data/training_record.h"

#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "data/checksum.h"

namespace flatout::inline data {
namespace {

constexpr std::uint64_t kMagic = 0x4e45455354414c46;  // "FLATSEEN"
constexpr std::uint64_t kVersion = 1;

struct Header {
  std::uint64_t magic = kMagic;
  std::uint64_t version = kVersion;
  std::uint64_t trained = 0;
  std::uint64_t held_out = 0;
  std::uint64_t checksum = 0;
};

void merge(TrainingRecord::Keys& into, std::span<const std::uint64_t> keys) {
  const std::ptrdiff_t before = std::ssize(into);
  into.reserve(into.size() + keys.size());
  std::ranges::copy_if(keys, std::back_inserter(into), [](std::uint64_t key) { return key != 0; });
  std::sort(into.begin() + before, into.end());
  std::inplace_merge(into.begin(), into.begin() + before, into.end());
  into.erase(std::unique(into.begin(), into.end()), into.end());
}

Bytes bytes_of(const TrainingRecord::Keys& keys) {
  return {reinterpret_cast<const std::uint8_t*>(keys.data()), keys.size() * sizeof keys[0]};
}

std::uint64_t checksum_of(const TrainingRecord::Keys& trained,
                          const TrainingRecord::Keys& held_out) {
  return checksum(bytes_of(trained)) + 3 * checksum(bytes_of(held_out));
}

}  // namespace

void TrainingRecord::add_trained(std::span<const std::uint64_t> keys) { merge(trained_, keys); }
void TrainingRecord::add_held_out(std::span<const std::uint64_t> keys) { merge(held_out_, keys); }

void TrainingRecord::add(const TrainingRecord& other) {
  add_trained(other.trained_);
  add_held_out(other.held_out_);
}

TrainingRecord TrainingRecord::read(const std::filesystem::path& path) {
  const MappedFile file(path);
  Header header{.magic = 0};
  if (file.bytes().size() >= sizeof header)
    std::memcpy(&header, file.bytes().data(), sizeof header);
  if (header.magic == kMagic && header.version > kVersion) {
    reject("{} has version {}, but this flatout reads version {}; upgrade flatout", path.string(),
           header.version, kVersion);
  }
  TrainingRecord record;
  bool whole = header.magic == kMagic;
  if (whole) {
    const auto* keys = reinterpret_cast<const std::uint64_t*>(file.bytes().data() + sizeof header);
    const std::uint64_t count = (file.bytes().size() - sizeof header) / sizeof *keys;
    const std::uint64_t trained = std::min(header.trained, count);
    record.trained_.assign(keys, keys + trained);
    record.held_out_.assign(keys + trained, keys + count);
    whole = record.held_out_.size() == header.held_out &&
            checksum_of(record.trained_, record.held_out_) == header.checksum;
  }
  if (!whole) {
    reject(
        "{}, the record of what that run was trained on, is damaged; restore it, or delete it to "
        "have it worked out from the run's data",
        path.string());
  }
  return record;
}

void TrainingRecord::write(const std::filesystem::path& path) const {
  const Header header{.trained = trained_.size(),
                      .held_out = held_out_.size(),
                      .checksum = checksum_of(trained_, held_out_)};
  AtomicFile file(path);
  file.write(&header, sizeof header);
  for (const Bytes keys : {bytes_of(trained_), bytes_of(held_out_)})
    file.write(keys.data(), keys.size());
  file.commit();
}

}  // namespace flatout::inline data
