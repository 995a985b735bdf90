#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "flatout/observer.h"
#include "flatout/stopwatch.h"
#include "hub/http.h"

namespace flatout::inline hub {

// The requests for one file: reports their progress, and retries those that fail for a temporary
// reason. A NetworkError that leaves a method is final.
class Download {
 public:
  // `second` is the unit of the pauses between attempts.
  Download(const std::string& name, Observer& observer, std::chrono::microseconds second);

  // For a request, to keep the progress line moving.
  std::function<void()> heartbeat();

  void with_retries(const std::function<void()>& action);

  // Gives `store` each byte of the file once and in order, resuming after a break. Without `size`,
  // the server's word is taken for it. `explain` gets a refusal, and throws.
  void receive(const HttpRequest& request, std::optional<std::int64_t> size,
               const std::function<void(std::string_view)>& store,
               const std::function<void(const HttpResponse&)>& explain);

 private:
  void pause(double seconds);

  Observer& observer_;
  std::chrono::microseconds second_;
  Progress progress_;
  Stopwatch since_report_;
};

// For a status that has no explanation of its own. It carries any wait that the server asks for.
NetworkError status_error(const HttpResponse& response);

}  // namespace flatout::inline hub
