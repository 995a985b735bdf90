#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "comm/transport.h"

namespace flatout::inline comm {

// The Group of several processes. A thread of its own drives the transfers beside the backward
// pass, and whoever waits for them takes over. It must have left before it is destroyed.
class Job final : public Group {
 public:
  explicit Job(std::unique_ptr<Transport> transport);

  void start_reduce(const void* data, const Parts& parts, Number number, void* own) override;
  void start_share(void* data, const Parts& parts, int element_bytes) override;
  void wait() override;
  void set_deadline(double seconds) override { deadline_ = seconds; }
  double deadline() const override { return deadline_; }
  void check_deadline(double seconds_waited) override;

  // Once every rank has got as far.
  void leave();

 private:
  void start(const Parts& parts, std::function<void()> transfer);
  void run_queue();
  void drive();
  void await(const std::function<bool()>& condition);
  // Names the ranks that do not answer, or else those furthest behind.
  [[noreturn]] void end_job();

  std::mutex transport_mutex_;
  std::unique_ptr<Transport> transport_;
  Transport::Await await_;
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

}  // namespace flatout::inline comm
