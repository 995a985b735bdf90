#include "data/feature_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "data/checksum.h"

namespace flatout::inline data {
namespace {

struct RecordHead {
  std::uint64_t key = 0;
  std::uint64_t seal = 0;  // one more for the last row of a group
};

std::uint64_t seal_of(std::uint64_t key, const std::uint8_t* row, std::int64_t width) {
  return key + checksum({row, width * sizeof(float)});
}

[[noreturn]] void fail_with(const std::filesystem::path& path) {
  fail("cannot keep features in {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

FeatureStore::FeatureStore(int descriptor, std::filesystem::path path, std::int64_t width)
    : descriptor_(descriptor), path_(std::move(path)), width_(width) {}

FeatureStore::FeatureStore(const std::filesystem::path& path, std::int64_t width)
    : FeatureStore(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), path, width) {
  if (descriptor_ < 0) fail_with(path_);
  read_index();
}

FeatureStore FeatureStore::scratch(const std::filesystem::path& folder, std::int64_t width) {
  std::string name = (folder / "features-XXXXXX").string();
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) fail_with(folder);
  ::unlink(name.c_str());
  return {descriptor, folder, width};
}

FeatureStore::FeatureStore(FeatureStore&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      width_(other.width_),
      rows_(other.rows_),
      places_(std::move(other.places_)) {}

FeatureStore::~FeatureStore() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::int64_t FeatureStore::record_bytes() const {
  return sizeof(RecordHead) + width_ * sizeof(float);
}

void FeatureStore::read_index() {
  std::vector<std::uint8_t> record(record_bytes());
  std::vector<std::uint64_t> group;
  while (::pread(descriptor_, record.data(), record.size(),
                 (rows_ + std::ssize(group)) * record_bytes()) == record_bytes()) {
    RecordHead head;
    std::memcpy(&head, record.data(), sizeof head);
    const std::uint64_t ends_group = head.seal - seal_of(head.key, &record[sizeof head], width_);
    if (ends_group > 1) break;
    group.push_back(head.key);
    if (ends_group == 0) continue;
    for (const std::uint64_t key : std::exchange(group, {})) places_.emplace(key, rows_++);
  }
  if (::ftruncate(descriptor_, rows_ * record_bytes()) != 0) fail_with(path_);
}

void FeatureStore::read(std::uint64_t key, float* row) const {
  const std::int64_t bytes = width_ * sizeof(float);
  const std::int64_t start = places_.at(key) * record_bytes() + sizeof(RecordHead);
  if (::pread(descriptor_, row, bytes, start) != bytes) fail_with(path_);
}

void FeatureStore::add(std::span<const std::uint64_t> keys, std::span<const float> rows) {
  std::vector<std::uint8_t> records(keys.size() * record_bytes());
  for (std::size_t index = 0; index < keys.size(); ++index) {
    std::uint8_t* record = &records[index * record_bytes()];
    std::uint8_t* row = record + sizeof(RecordHead);
    std::memcpy(row, &rows[index * width_], width_ * sizeof(float));
    const RecordHead head{keys[index],
                          seal_of(keys[index], row, width_) + (index + 1 == keys.size() ? 1 : 0)};
    std::memcpy(record, &head, sizeof head);
  }
  for (std::int64_t done = 0; done < std::ssize(records);) {
    const ssize_t written =
        ::pwrite(descriptor_, &records[done], records.size() - done, rows_ * record_bytes() + done);
    if (written <= 0) fail_with(path_);
    done += written;
  }
  for (const std::uint64_t key : keys) places_.emplace(key, rows_++);
}

}  // namespace flatout::inline data
