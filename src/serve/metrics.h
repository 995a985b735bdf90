#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace flatout::inline serving {

// Any thread may count.
class Metrics {
 public:
  // Of a request for predictions.
  void count_request(int status, double seconds);
  void count_batch(std::int64_t images);

  // In Prometheus's text format.
  std::string text(int requests_in_progress) const;

 private:
  static constexpr std::array kBucketSeconds{0.001, 0.005, 0.01, 0.025, 0.05, 0.1,
                                             0.25,  0.5,   1.0,  2.5,   5.0,  10.0};

  mutable std::mutex mutex_;
  std::map<int, std::int64_t> by_status_;
  std::array<std::int64_t, kBucketSeconds.size()> within_{};
  double seconds_ = 0;
  std::int64_t batches_ = 0;
  std::int64_t images_ = 0;
};

}  // namespace flatout::inline serving
