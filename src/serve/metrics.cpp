#include "serve/metrics.h"

#include <fmt/core.h>

#include "base/machine.h"

namespace flatout::inline serving {

void Metrics::count_request(int status, double seconds) {
  const std::lock_guard lock(mutex_);
  ++by_status_[status];
  seconds_ += seconds;
  for (std::size_t bucket = 0; bucket < within_.size(); ++bucket)
    within_[bucket] += seconds <= kBucketSeconds[bucket] ? 1 : 0;
}

void Metrics::count_batch(std::int64_t images) {
  const std::lock_guard lock(mutex_);
  batches_ += images > 0 ? 1 : 0;
  images_ += images;
}

std::string Metrics::text(int requests_in_progress) const {
  const std::lock_guard lock(mutex_);
  std::string text;
  const auto describe = [&](const char* name, const char* type, const char* help) {
    text += fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
  };
  const auto add = [&](const char* name, const char* type, const char* help, std::int64_t value) {
    describe(name, type, help);
    text += fmt::format("{} {}\n", name, value);
  };
  std::int64_t requests = 0;
  describe("flatout_requests_total", "counter", "Requests for predictions, by status.");
  for (const auto& [status, count] : by_status_) {
    text += fmt::format("flatout_requests_total{{code=\"{}\"}} {}\n", status, count);
    requests += count;
  }
  describe("flatout_request_seconds", "histogram", "From a request's headers to its answer.");
  for (std::size_t bucket = 0; bucket < within_.size(); ++bucket)
    text += fmt::format("flatout_request_seconds_bucket{{le=\"{}\"}} {}\n", kBucketSeconds[bucket],
                        within_[bucket]);
  text += fmt::format(
      "flatout_request_seconds_bucket{{le=\"+Inf\"}} {0}\nflatout_request_seconds_sum "
      "{1}\nflatout_request_seconds_count {0}\n",
      requests, seconds_);
  add("flatout_images_total", "counter", "Images that were classified.", images_);
  add("flatout_batches_total", "counter", "The batches that they ran in.", batches_);
  add("flatout_requests_in_progress", "gauge", "Accepted, and not yet answered.",
      requests_in_progress);
  add("process_resident_memory_bytes", "gauge", "Resident memory.", resident_bytes());
  return text;
}

}  // namespace flatout::inline serving
