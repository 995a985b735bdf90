#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "data/source.h"

namespace flatout::inline data {

// The memory that the caches of one data set hold between them.
struct CacheUse {
  std::atomic<std::int64_t> bytes{0};
};

// Keeps records until the limit is reached and never drops one. In shuffled epochs a fixed subset
// hits as often as its share of the data, and recency would do far worse. Thread-safe.
class Cache {
 public:
  Cache(std::int64_t samples, std::int64_t limit, std::shared_ptr<CacheUse> use);
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  std::optional<Record> find(std::int64_t sample) const;
  // Copies the record if there is room.
  void offer(std::int64_t sample, const Record& record);
  bool is_complete() const { return stored_ == std::ssize(entries_); }

 private:
  struct Entry;

  std::uint8_t* allocate(std::int64_t bytes);

  std::int64_t limit_;
  std::shared_ptr<CacheUse> use_;
  std::vector<std::atomic<const Entry*>> entries_;
  std::atomic<std::int64_t> stored_{0};

  std::mutex mutex_;
  std::vector<std::unique_ptr<std::uint8_t[]>> chunks_;
  std::span<std::uint8_t> free_;
  std::int64_t charged_ = 0;
};

}  // namespace flatout::inline data
