#include "image/image_memory.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <utility>

#include "base/machine.h"
#include "flatout/text.h"
#include "image/image.h"

namespace flatout::inline image {
namespace {

struct Account {
  Account() {
    const MachineLimits machine = machine_limits();
    limits.emplace(machine.memory_bytes, -machine.threads);
    follow_lowest_limit();
  }

  void follow_lowest_limit() {
    limit = limits.begin()->first;
    threads = -limits.begin()->second;
  }

  std::mutex mutex;
  std::condition_variable released;
  std::multiset<std::pair<std::int64_t, int>> limits;  // bytes, and minus the threads
  std::array<std::int64_t, 2> claimed{};               // by use
  std::atomic<std::int64_t> limit;
  std::atomic<int> threads;
};

// Never destroyed, as Python may end while its loaders still run.
Account& account() {
  static Account& shared = *new Account;
  return shared;
}

}  // namespace

ImageMemoryLimit::ImageMemoryLimit(std::int64_t bytes, int threads)
    : bytes_(bytes), threads_(threads) {
  const std::lock_guard lock(account().mutex);
  account().limits.emplace(bytes_, -threads_);
  account().follow_lowest_limit();
}

ImageMemoryLimit::~ImageMemoryLimit() {
  const std::lock_guard lock(account().mutex);
  account().limits.erase(account().limits.find({bytes_, -threads_}));
  account().follow_lowest_limit();
}

std::int64_t large_images_bytes() { return account().limit / 8; }

// Each thread has a decoder for training and another for validation.
std::int64_t small_image_bytes() { return large_images_bytes() / 2 / account().threads; }

void MemoryClaim::take(std::int64_t bytes) {
  release();
  if (bytes <= small_image_bytes()) return;
  Account& shared = account();
  if (bytes > shared.limit / 2) {
    throw BadImage(fmt::format(
        "it needs about {} of memory, which is over half of the {} there is; shrink it, or allow "
        "more memory",
        format_bytes(bytes), format_bytes(shared.limit)));
  }
  std::unique_lock lock(shared.mutex);
  std::int64_t& claimed = shared.claimed.at(static_cast<std::size_t>(use_));
  shared.released.wait(lock,
                       [&] { return claimed == 0 || claimed + bytes <= large_images_bytes(); });
  claimed += bytes;
  bytes_ = bytes;
}

void MemoryClaim::release() {
  if (!is_held()) return;
  return_freed_memory();
  {
    const std::lock_guard lock(account().mutex);
    account().claimed[static_cast<std::size_t>(use_)] -= std::exchange(bytes_, 0);
  }
  account().released.notify_all();
}

}  // namespace flatout::inline image
