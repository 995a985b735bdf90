#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

namespace flatout::cli {
namespace {

// Tools such as `timeout` send one signal twice in quick succession.
constexpr std::int64_t kEchoMilliseconds = 1000;

std::atomic<int> arrived = 0;
std::atomic<std::int64_t> first_arrival = 0;

void die_of(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void on_signal(int number) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000 + 1;
  std::int64_t first = 0;
  if (first_arrival.compare_exchange_strong(first, milliseconds)) {
    arrived = number;
  } else if (milliseconds - first > kEchoMilliseconds) {
    die_of(number);
  }
}

bool catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
  return true;
}

}  // namespace

bool stop_signal_arrived() {
  [[maybe_unused]] static const bool kCaught = catch_signals();
  return arrived != 0;
}

bool stop_signal_pending() { return arrived != 0; }

void forget_stop_signal() { arrived = 0; }

void obey_stop_signal() {
  if (arrived != 0 && arrived != SIGUSR1) die_of(arrived);
}

}  // namespace flatout::cli
