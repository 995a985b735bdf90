#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "data/source.h"

namespace flatout::inline data {

// Reads some positions in order, a window ahead of their use. It has threads of its own,
// outside the thread budget, because they spend their time waiting for storage.
class ReadAhead {
 public:
  using Read = std::function<Record(std::int64_t position, Buffer& buffer)>;

  // `users` threads take records, `together` at a time. Both functions are called on the reading
  // threads.
  ReadAhead(Range positions, int users, int together, Read read, std::function<void()> on_ready);
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  bool is_ready(std::int64_t position) const;
  // For a ready position: its record, or the exception that reading it threw.
  Record take(std::int64_t position) const;
  // Ends the life of its record.
  void release(std::int64_t position);

 private:
  struct Place {
    std::atomic<std::int64_t> holds{-1};
    bool busy = false;
    std::int64_t position = 0;
    std::int64_t large_bytes = 0;
    Buffer buffer;
    Record record;
    std::exception_ptr failure;
  };

  void serve();
  void stop();
  bool can_read() const;
  void await_memory(Place& place, std::int64_t bytes);

  std::int64_t end_;
  int together_;
  Read read_;
  std::function<void()> on_ready_;
  std::vector<Place> window_;

  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable memory_;
  std::int64_t small_bytes_;      // what each place may keep
  std::int64_t large_bytes_ = 0;  // held by those that need more
  int awaiting_memory_ = 0;
  std::int64_t next_;
  std::int64_t furthest_released_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace flatout::inline data
