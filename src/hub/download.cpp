#include "hub/download.h"

#include <fmt/core.h>

#include <charconv>
#include <thread>

#include "flatout/text.h"

namespace flatout::inline hub {
namespace {

constexpr int kAttempts = 4;
// The hub counts requests in windows of five minutes.
constexpr int kLongestWait = 300;
constexpr double kSecondsBetweenReports = 0.1;
// An endless body must not fill the disk.
constexpr std::int64_t kMaxUnannouncedBytes = 4'000'000'000;

std::optional<std::int64_t> announced_size(const HttpResponse& response) {
  const std::string text = response.header("content-length");
  std::int64_t size = -1;
  std::from_chars(text.data(), text.data() + text.size(), size);
  if (response.status != 200 || size < 0) return std::nullopt;
  return size;
}

// In seconds, or 0. The hub sends RateLimit with every answer, as in `"resolvers";r=0;t=55`.
int requested_wait(const HttpResponse& response) {
  const auto number_after = [&](const char* header, std::string_view key) {
    std::string text = response.header(header);
    std::erase(text, ' ');
    const std::size_t place = text.find(key);
    int seconds = 0;
    if (place != std::string::npos)
      std::from_chars(text.data() + place + key.size(), text.data() + text.size(), seconds);
    return seconds;
  };
  return std::max(number_after("retry-after", ""),
                  response.status == 429 ? number_after("ratelimit", ";t=") : 0);
}

}  // namespace

Download::Download(const std::string& name, Observer& observer, std::chrono::microseconds second)
    : observer_(observer),
      second_(second),
      progress_{.activity = "downloading " + name, .unit = "B"} {}

std::function<void()> Download::heartbeat() {
  return [this] {
    if (since_report_.every(kSecondsBetweenReports)) observer_.progress(progress_);
  };
}

void Download::with_retries(const std::function<void()>& action) {
  for (int failures = 0;;) {
    const std::int64_t done_before = progress_.done;
    try {
      return action();
    } catch (const NetworkError& error) {
      // A link that keeps dropping still gets there, as long as each attempt gains ground.
      const std::int64_t gained = progress_.done - done_before;
      failures = gained > std::max(progress_.total, progress_.done) / 100 ? 1 : failures + 1;
      if (!error.transient || failures == kAttempts) throw;
      // The server's figure is rounded down.
      const double seconds = error.wait > 0 ? error.wait + 1 : 0.5 * (1 << (failures - 1));
      observer_.warning(fmt::format("{}: {}; trying again in {} s", progress_.activity,
                                    printable(error.what()), seconds));
      pause(seconds);
    }
  }
}

// Keeps reporting, which lets the observer end a long wait.
void Download::pause(double seconds) {
  const Stopwatch waited;
  const std::function<void()> beat = heartbeat();
  while (waited.seconds() < seconds * std::chrono::duration<double>(second_).count()) {
    std::this_thread::sleep_for(second_ / 20);
    beat();
  }
}

void Download::receive(const HttpRequest& request, std::optional<std::int64_t> size,
                       const std::function<void(std::string_view)>& store,
                       const std::function<void(const HttpResponse&)>& explain) {
  progress_.total = size.value_or(0);
  const auto take = [&](const HttpResponse& response, std::string_view bytes) {
    if (!size) size = announced_size(response);
    progress_.total = size.value_or(0);
    const std::int64_t most = size.value_or(kMaxUnannouncedBytes);
    if (std::ssize(bytes) > most - progress_.done) {
      throw NetworkError(
          fmt::format("more than the {} bytes {} came", most, size ? "announced" : "allowed"),
          false);
    }
    store(bytes);
    progress_.done += std::ssize(bytes);
  };
  with_retries([&] {
    const HttpResponse response = http_get(request, progress_.done, take);
    if (response.status != 200 && response.status != 206) explain(response);
    if (size && progress_.done != *size) {
      throw NetworkError(fmt::format("only {} of {} bytes came", progress_.done, *size), true);
    }
  });
  observer_.progress(progress_);
}

NetworkError status_error(const HttpResponse& response) {
  const int wait = requested_wait(response);
  const bool passing = response.status >= 500 || response.status == 429 || response.status == 408;
  return {fmt::format("the server answered HTTP {}{}{}", response.status,
                      response.status == 429 ? " (too many requests)" : "",
                      wait > 0 ? fmt::format(" and asks for a wait of {} s", wait) : ""),
          passing && wait <= kLongestWait, wait};
}

}  // namespace flatout::inline hub
