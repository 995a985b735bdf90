#include "data/cache.h"

#include <algorithm>
#include <new>

#include "base/arithmetic.h"

namespace flatout::inline data {

// The record's bytes follow it.
struct Cache::Entry {
  std::size_t bytes;
  ImageSize size;
  int channels;  // 0 if encoded
  bool ruled;
};

Cache::Cache(std::int64_t samples, std::int64_t limit, std::shared_ptr<CacheUse> use)
    : limit_(limit), use_(std::move(use)), entries_(samples) {}

Cache::~Cache() { use_->bytes -= charged_; }

std::optional<Record> Cache::find(std::int64_t sample) const {
  const Entry* entry = entries_[sample].load(std::memory_order_acquire);
  if (entry == nullptr) return {};
  const auto* data = reinterpret_cast<const std::uint8_t*>(entry + 1);
  if (entry->channels == 0) return Record{.encoded = {data, entry->bytes}};
  return Record{.pixels = {data, entry->size.height, entry->size.width, entry->channels},
                .ruled = entry->ruled};
}

void Cache::offer(std::int64_t sample, const Record& record) {
  const Bytes bytes = record.bytes();
  std::uint8_t* memory = allocate(round_up(
      static_cast<std::int64_t>(sizeof(Entry) + bytes.size() + kPixelSlack), alignof(Entry)));
  if (memory == nullptr) return;
  const Entry* entry =
      new (memory) Entry{bytes.size(), record.pixels.size(), record.pixels.channels, record.ruled};
  std::ranges::copy(bytes, memory + sizeof(Entry));
  // Balanced sampling can offer a sample twice at once.
  const Entry* absent = nullptr;
  if (entries_[sample].compare_exchange_strong(absent, entry)) ++stored_;
}

std::uint8_t* Cache::allocate(std::int64_t bytes) {
  constexpr std::int64_t kChunkBytes = 32'000'000;
  const std::lock_guard lock(mutex_);
  if (bytes > std::ssize(free_)) {
    const std::int64_t size = std::max(bytes, std::min(kChunkBytes, limit_ / 8));
    if (use_->bytes.fetch_add(size) + size > limit_) {
      use_->bytes -= size;
      return nullptr;
    }
    charged_ += size;
    chunks_.push_back(std::make_unique_for_overwrite<std::uint8_t[]>(size));
    free_ = std::span(chunks_.back().get(), size);
  }
  std::uint8_t* memory = free_.data();
  free_ = free_.subspan(bytes);
  return memory;
}

}  // namespace flatout::inline data
