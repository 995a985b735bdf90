#include "data/read_ahead.h"

#include <algorithm>
#include <utility>

#include "image/image_memory.h"

namespace flatout::inline data {
namespace {

constexpr int kFewestReaders = 8;
constexpr std::size_t kPlacesPerReader = 4;
// Otherwise a few huge files would leave every buffer of the window huge.
constexpr std::int64_t kLargestKeptBuffer = 16'000'000;

}  // namespace

ReadAhead::ReadAhead(Range positions, int users, int together, Read read,
                     std::function<void()> on_ready)
    : end_(positions.end),
      together_(together),
      read_(std::move(read)),
      on_ready_(std::move(on_ready)),
      window_(kPlacesPerReader * std::max(users, kFewestReaders)),
      small_bytes_(std::min(kLargestKeptBuffer, large_images_bytes() / 2 / std::ssize(window_))),
      next_(positions.begin),
      furthest_released_(positions.begin) {
  for (Place& place : window_) {
    place.buffer.before_growing = [this, &place](std::size_t bytes) {
      await_memory(place, static_cast<std::int64_t>(bytes));
    };
  }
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
  memory_.notify_all();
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
  if (place.large_bytes > 0) place.buffer.trim(0);
  place.failure = nullptr;
  std::unique_lock lock(mutex_);
  place.busy = false;
  large_bytes_ -= std::exchange(place.large_bytes, 0);
  if (awaiting_memory_ > 0) memory_.notify_all();
  furthest_released_ = std::max(furthest_released_, position);
  // Readers sleep until half the window is used up, so that one waking serves many reads.
  if (!can_read() || next_ - furthest_released_ > std::ssize(window_) / 2) return;
  lock.unlock();
  room_.notify_all();
}

bool ReadAhead::can_read() const { return next_ < end_ && !window_[next_ % window_.size()].busy; }

// A large file waits until others are done with, unless the users need it to go on.
void ReadAhead::await_memory(Place& place, std::int64_t bytes) {
  if (bytes <= small_bytes_) return;
  const auto is_earlier = [&](const Place& other) {
    return other.busy && other.position < place.position;
  };
  std::unique_lock lock(mutex_);
  large_bytes_ -= std::exchange(place.large_bytes, 0);
  ++awaiting_memory_;
  memory_.wait(lock, [&] {
    return stopping_ || large_bytes_ + bytes <= large_images_bytes() / 2 ||
           std::ranges::count_if(window_, is_earlier) < together_;
  });
  --awaiting_memory_;
  if (stopping_) throw BadImage("reading was stopped");
  large_bytes_ += place.large_bytes = bytes;
}

void ReadAhead::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return stopping_ || can_read(); });
    if (stopping_) return;
    const std::int64_t position = next_++;
    Place& place = window_[position % window_.size()];
    place.busy = true;
    place.position = position;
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

}  // namespace flatout::inline data
