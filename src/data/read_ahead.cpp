#include "data/read_ahead.h"

#include <algorithm>

namespace flatout {
namespace {

constexpr int kFewestReaders = 8;
constexpr std::size_t kPlacesPerReader = 4;
// Otherwise a few huge files would leave every buffer of the window huge.
constexpr std::size_t kLargestKeptBuffer = 16'000'000;

}  // namespace

ReadAhead::ReadAhead(Range positions, int users, Read read, std::function<void()> on_ready)
    : end_(positions.end),
      read_(std::move(read)),
      on_ready_(std::move(on_ready)),
      window_(kPlacesPerReader * std::max(users, kFewestReaders)),
      next_(positions.begin),
      furthest_released_(positions.begin) {
  try {
    while (threads_.size() <
           std::min<std::size_t>(window_.size() / kPlacesPerReader, positions.size())) {
      threads_.emplace_back([this] { serve(); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ReadAhead::~ReadAhead() { stop(); }

void ReadAhead::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  room_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool ReadAhead::is_ready(std::int64_t position) const {
  return window_[position % window_.size()].holds == position;
}

Record ReadAhead::take(std::int64_t position) const {
  const Place& place = window_[position % window_.size()];
  if (place.failure) std::rethrow_exception(place.failure);
  return place.record;
}

void ReadAhead::release(std::int64_t position) {
  Place& place = window_[position % window_.size()];
  if (place.buffer.bytes().size() > kLargestKeptBuffer) place.buffer = {};
  place.failure = nullptr;
  std::unique_lock lock(mutex_);
  place.busy = false;
  furthest_released_ = std::max(furthest_released_, position);
  // Readers sleep until half the window is used up, so that one waking serves many reads.
  if (!can_read() || next_ - furthest_released_ > std::ssize(window_) / 2) return;
  lock.unlock();
  room_.notify_all();
}

bool ReadAhead::can_read() const { return next_ < end_ && !window_[next_ % window_.size()].busy; }

void ReadAhead::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return stopping_ || can_read(); });
    if (stopping_) return;
    const std::int64_t position = next_++;
    Place& place = window_[position % window_.size()];
    place.busy = true;
    lock.unlock();
    try {
      place.record = read_(position, place.buffer);
    } catch (...) {
      place.failure = std::current_exception();
    }
    place.holds = position;
    on_ready_();
  }
}

}  // namespace flatout
