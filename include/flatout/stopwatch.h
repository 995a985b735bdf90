#pragma once

#include <chrono>

namespace flatout {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  void restart() { start_ = Clock::now(); }

  // True at most once per `interval` seconds, for pacing reports.
  bool every(double interval) {
    if (seconds() < interval) return false;
    restart();
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace flatout
