#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

namespace flatout::inline base {

// Work that threads pick up when no parallel loop needs them, such as decoding the next batch.
class BackgroundWork {
 public:
  virtual ~BackgroundWork() = default;
  // Does one short piece of work, or returns false if there is none. Called concurrently.
  virtual bool run_one(int worker) noexcept = 0;
};

// The one thread budget: compute and loading share these threads, so they never oversubscribe the
// cores. The thread that owns the pool is worker 0, and only it may call the methods below, except
// `size` and `wake_background`.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  // Takes a loop's number of tasks, and a function that runs one of them.
  using LoopRunner = std::function<void(std::int64_t, const std::function<void(std::int64_t)>&)>;
  // For studying how work divides: a pool of that size without threads, whose loops `runner` runs.
  ThreadPool(int size, LoopRunner runner) : lanes_(size), runner_(std::move(runner)) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(lanes_.size()); }

  // Calls body(task, worker) for each task in [0, tasks) and rethrows the first exception. Which
  // worker gets a task varies, so results may depend on `task` but never on `worker`.
  // Allocates nothing. Does not nest.
  template <class Body>
  void parallel_for(std::int64_t tasks, const Body& body) {
    run_loop(tasks, &body, [](const void* erased, std::int64_t task, int worker) {
      (*static_cast<const Body*>(erased))(task, worker);
    });
  }

  // Worker 0 never runs background work unasked: whoever waits for it calls `run_one(0)`.
  void attach(BackgroundWork& work);
  // Returns once no thread is inside `work`.
  void detach(BackgroundWork& work);
  // Call whenever attached work may have something new to do.
  void wake_background();

 private:
  using Call = void (*)(const void* body, std::int64_t task, int worker);

  // A worker's own run of tasks. Keeping it the same from loop to loop keeps data in that core's
  // cache; workers that finish early take from the others.
  struct alignas(64) Lane {
    std::atomic<std::int64_t> left{0};
    std::int64_t end = 0;
  };

  void run_loop(std::int64_t tasks, const void* body, Call call);
  void run_tasks(int worker);
  bool run_background(int worker);
  void serve(int worker);
  void signal();
  void await_signal(std::uint32_t seen);
  void stop();

  std::vector<Lane> lanes_;
  LoopRunner runner_;
  const void* body_ = nullptr;
  Call call_ = nullptr;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  alignas(64) std::atomic<std::int64_t> unfinished_{0};

  alignas(64) std::atomic<std::uint32_t> signals_{0};
  std::atomic<std::uint32_t> background_wakes_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> editing_background_{false};
  std::shared_mutex background_mutex_;
  std::vector<BackgroundWork*> background_;
  std::vector<std::thread> threads_;
};

}  // namespace flatout::inline base
