#include "base/thread_pool.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "flatout/stopwatch.h"

namespace flatout::inline base {
namespace {

// Waking a sleeping thread takes longer than a small network's kernels do, so workers poll for a
// while first.
constexpr double kPollSeconds = 300e-6;
constexpr int kPollsPerYield = 128;

void relax(int polls) {
  if (polls % kPollsPerYield == 0) std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(int threads) : lanes_(std::max(threads, 1)) {
  try {
    for (int worker = 1; worker < size(); ++worker) {
      threads_.emplace_back([this, worker] { serve(worker); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  signal();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run_loop(std::int64_t tasks, const void* body, Call call) {
  if (tasks <= 1 || size() == 1) {
    for (std::int64_t task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  if (runner_) return runner_(tasks, [&](std::int64_t task) { call(body, task, 0); });
  body_ = body;
  call_ = call;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int worker = 0; worker < size(); ++worker) {
    const Range share = part_of(tasks, size(), worker);
    lanes_[worker].end = share.end;
    lanes_[worker].left.store(share.size(), std::memory_order_release);
  }
  signal();
  run_tasks(0);
  for (int polls = 1; unfinished_.load(std::memory_order_acquire) != 0; ++polls) relax(polls);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_tasks(int worker) {
  std::int64_t finished = 0;
  for (int offset = 0; offset < size(); ++offset) {
    Lane& lane = lanes_[(worker + offset) % size()];
    while (lane.left.load(std::memory_order_relaxed) > 0) {
      // A successful claim keeps the loop open, so its fields are safe to read afterwards.
      const std::int64_t left = lane.left.fetch_sub(1, std::memory_order_acquire);
      if (left <= 0) break;
      try {
        call_(body_, lane.end - left, worker);
      } catch (...) {
        const std::lock_guard lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      ++finished;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::attach(BackgroundWork& work) {
  editing_background_ = true;
  {
    const std::unique_lock lock(background_mutex_);
    background_.push_back(&work);
  }
  editing_background_ = false;
  wake_background();
}

void ThreadPool::detach(BackgroundWork& work) {
  editing_background_ = true;
  {
    const std::unique_lock lock(background_mutex_);
    std::erase(background_, &work);
  }
  editing_background_ = false;
  wake_background();
}

void ThreadPool::wake_background() {
  ++background_wakes_;
  signal();
}

bool ThreadPool::run_background(int worker) {
  // Readers step aside, or overlapping ones would keep the lock from a writer for ever.
  if (editing_background_) return false;
  const std::shared_lock lock(background_mutex_);
  return std::any_of(background_.begin(), background_.end(),
                     [&](BackgroundWork* work) { return work->run_one(worker); });
}

void ThreadPool::serve(int worker) {
  std::uint32_t drained = 0;
  for (;;) {
    const std::uint32_t seen = signals_;
    if (stopping_) return;
    run_tasks(worker);
    const std::uint32_t wakes = background_wakes_;
    if (wakes != drained && run_background(worker)) continue;
    drained = wakes;
    await_signal(seen);
  }
}

void ThreadPool::signal() {
  ++signals_;
  if (sleepers_ > 0) signals_.notify_all();
}

void ThreadPool::await_signal(std::uint32_t seen) {
  const Stopwatch idle;
  for (int polls = 1; signals_ == seen; ++polls) {
    relax(polls);
    if (polls % kPollsPerYield == 0 && idle.seconds() > kPollSeconds) {
      ++sleepers_;
      signals_.wait(seen);
      --sleepers_;
    }
  }
}

}  // namespace flatout::inline base
