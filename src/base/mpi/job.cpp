// The Group of an MPI job. MPI moves data only while it is being called, so a thread of our own
// drives the transfers beside the backward pass. Whoever waits for them takes over.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/mpi/roll_call.h"
#include "base/mpi/transfers.h"
#include "base/stopwatch.h"

namespace flatout::mpi {
namespace {

using namespace std::chrono_literals;

Group::Place start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (provided < MPI_THREAD_SERIALIZED) fail("this MPI has no support for threads; use Open MPI");
  Group::Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.size);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &place.local_rank);
  MPI_Comm_size(host, &place.local_size);
  MPI_Comm_free(&host);
  return place;
}

class Job final : public Group {
 public:
  explicit Job(const Place& place)
      : transfers_(place, [this](MPI_Request& request) { complete(request); }) {
    place_ = place;
    driver_ = std::thread([this] { drive(); });
  }

  void start_reduce(const void* data, const Parts& parts, Number number, void* own) override {
    start(parts, [=, this] {
      transfers_.reduce(static_cast<const std::byte*>(data), parts, number,
                        static_cast<std::byte*>(own));
    });
  }

  void start_share(void* data, const Parts& parts, int element_bytes) override {
    start(parts,
          [=, this] { transfers_.share(static_cast<std::byte*>(data), parts, element_bytes); });
  }

  void wait() override {
    awaited_ = true;
    const std::lock_guard turn(mpi_mutex_);
    run_queue();
    awaited_ = false;
    if (failure_) std::rethrow_exception(failure_);
  }

  void set_deadline(double seconds) override { deadline_ = seconds; }

  void check_deadline(double seconds_waited) override {
    if (seconds_waited < deadline_) return;
    const std::lock_guard turn(mpi_mutex_);
    roll_call_.end_job(started_, deadline_);
  }

  void leave() {
    gather(0);  // unlike MPI_Finalize, it has a deadline
    {
      const std::lock_guard lock(queue_mutex_);
      leaving_ = true;
    }
    queued_.notify_one();
    driver_.join();
    MPI_Finalize();
  }

 private:
  void start(const Parts& parts, std::function<void()> transfer) {
    // A small one is over sooner than the driver wakes.
    constexpr std::int64_t kWorthWaking = 1 << 14;
    ++started_;
    {
      const std::lock_guard lock(queue_mutex_);
      queue_.push_back(std::move(transfer));
    }
    if (parts.back().end >= kWorthWaking) queued_.notify_one();
  }

  void run_queue() {
    for (std::unique_lock lock(queue_mutex_); !queue_.empty(); lock.lock()) {
      const std::function<void()> transfer = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      try {
        transfer();
      } catch (...) {
        failure_ = std::current_exception();
      }
    }
  }

  void drive() {
    for (std::unique_lock lock(queue_mutex_); !leaving_; lock.lock()) {
      if (queue_.empty()) queued_.wait_for(lock, 100ms);
      lock.unlock();
      const std::lock_guard turn(mpi_mutex_);
      run_queue();
      roll_call_.answer(started_);
    }
  }

  void complete(MPI_Request& request) {
    // Ranks that share a core must let each other run, and compute needs the core more.
    constexpr double kEagerSeconds = 2e-3;
    Stopwatch since_answer;
    for (const Stopwatch watch;;) {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      if (done != 0) return;
      if (since_answer.every(0.1)) roll_call_.answer(started_);
      if (watch.seconds() > deadline_) roll_call_.end_job(started_, deadline_);
      if (awaited_ && watch.seconds() < kEagerSeconds) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(awaited_ ? 20us : 400us);
      }
    }
  }

  std::mutex mpi_mutex_;  // held for every call into MPI
  Transfers transfers_;
  RollCall roll_call_;
  std::exception_ptr failure_;

  std::mutex queue_mutex_;
  std::condition_variable queued_;
  std::deque<std::function<void()>> queue_;
  bool leaving_ = false;

  std::atomic<std::int64_t> started_ = 0;
  std::atomic<bool> awaited_ = false;
  std::atomic<double> deadline_ = 600;
  std::thread driver_;
};

// Never destroyed: a rank that fails must exit without waiting for anyone.
Job& job() {
  static Job& job = *new Job(start_mpi());
  return job;
}

}  // namespace

extern "C" const JobEntry* flatout_mpi() {
  static const JobEntry kEntry{[]() -> Group& { return job(); }, [] { job().leave(); }};
  return &kEntry;
}

}  // namespace flatout::mpi
