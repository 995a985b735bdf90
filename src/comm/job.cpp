#include "comm/job.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "flatout/stopwatch.h"

namespace flatout::inline comm {

using namespace std::chrono_literals;

Job::Job(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)),
      await_([this](const std::function<bool()>& condition) { await(condition); }) {
  place_ = transport_->place();
  driver_ = std::thread([this] { drive(); });
}

void Job::start_reduce(const void* data, const Parts& parts, Number number, void* own) {
  start(parts, [=, this] {
    transport_->reduce(static_cast<const std::byte*>(data), parts, number,
                       static_cast<std::byte*>(own), await_);
  });
}

void Job::start_share(void* data, const Parts& parts, int element_bytes) {
  start(parts, [=, this] {
    transport_->share(static_cast<std::byte*>(data), parts, element_bytes, await_);
  });
}

void Job::wait() {
  awaited_ = true;
  const std::lock_guard turn(transport_mutex_);
  run_queue();
  awaited_ = false;
  if (failure_) std::rethrow_exception(failure_);
}

void Job::check_deadline(double seconds_waited) {
  if (seconds_waited < deadline_) return;
  const std::lock_guard turn(transport_mutex_);
  end_job();
}

void Job::leave() {
  gather(0);  // unlike the transport's own leaving, it has a deadline
  {
    const std::lock_guard lock(queue_mutex_);
    leaving_ = true;
  }
  queued_.notify_one();
  driver_.join();
  transport_->leave();
}

void Job::start(const Parts& parts, std::function<void()> transfer) {
  // A small one is over sooner than the driver wakes.
  constexpr std::int64_t kWorthWaking = 1 << 14;
  ++started_;
  {
    const std::lock_guard lock(queue_mutex_);
    queue_.push_back(std::move(transfer));
  }
  if (parts.back().end >= kWorthWaking) queued_.notify_one();
}

void Job::run_queue() {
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

void Job::drive() {
  for (std::unique_lock lock(queue_mutex_); !leaving_; lock.lock()) {
    if (queue_.empty()) queued_.wait_for(lock, 100ms);
    lock.unlock();
    const std::lock_guard turn(transport_mutex_);
    run_queue();
    transport_->answer(started_);
  }
}

void Job::await(const std::function<bool()>& condition) {
  // Ranks that share a core must let each other run, and compute needs the core more.
  constexpr double kEagerSeconds = 2e-3;
  Stopwatch since_answer;
  for (const Stopwatch watch; !condition();) {
    if (since_answer.every(0.1)) transport_->answer(started_);
    if (watch.seconds() > deadline_) end_job();
    if (awaited_ && watch.seconds() < kEagerSeconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(awaited_ ? 20us : 400us);
    }
  }
}

void Job::end_job() {
  const std::vector<std::int64_t> progress = transport_->poll_progress(started_);
  const auto [least, most] = std::ranges::minmax(progress);
  std::vector<int> late;
  for (int other = 0; other < size(); ++other) {
    if (progress[other] == least) late.push_back(other);
  }
  const std::string cause =
      least == most ? "the ranks all answer, but a transfer between them does not end"
                    : fmt::format("rank {} {}", fmt::join(late, " and rank "),
                                  least == Transport::kSilent ? "does not answer" : "is stalled");
  fmt::print(stderr,
             "error: {}; rank {} has waited {:g} s and ends the job. The last checkpoint is whole: "
             "go on with --resume, and raise --rank-timeout if this was only slow\n",
             cause, rank(), deadline_.load());
  // The launcher then ends the other ranks, stopped ones too.
  std::_Exit(1);
}

}  // namespace flatout::inline comm
