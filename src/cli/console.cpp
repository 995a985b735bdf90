#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "flatout/text.h"

namespace flatout::cli {
namespace {

constexpr auto kRedrawInterval = std::chrono::milliseconds(200);
constexpr double kPlainLineSeconds = 10;
constexpr double kStalledSeconds = 20;

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_text(double seconds) {
  const auto whole = std::llround(std::max(seconds, 0.0));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// Everything after the bar. The report was made at `reported_at`, which is `age` seconds ago.
std::string figures(const Progress& progress, std::int64_t done_before, double reported_at,
                    double age) {
  const bool bytes = progress.unit == "B";
  const auto amount = [&](std::int64_t count) {
    return bytes ? format_bytes(count) : std::to_string(count);
  };
  std::string text = progress.done > 0 || progress.total > 0 ? amount(progress.done) : "";
  if (progress.total > 0) text += '/' + amount(progress.total);
  if (progress.loss) text += fmt::format("  loss {:.3f}", *progress.loss);
  // An activity that is taken up midway is timed from there.
  if (progress.per_second || (progress.done > done_before && reported_at > 0)) {
    const double rate = progress.per_second.value_or(
        static_cast<double>(progress.done - done_before) / reported_at);
    text += bytes ? fmt::format("  {}/s", format_bytes(static_cast<std::int64_t>(rate)))
                  : fmt::format("  {:.{}f} {}/s", rate, rate < 100 ? 1 : 0, progress.unit);
    const double left = static_cast<double>(progress.total - progress.done) / rate;
    if (progress.total > 0) {
      text += fmt::format("  {} left", clock_text(progress.seconds_left.value_or(left) - age));
    }
  }
  if (progress.data_wait) text += fmt::format("  data wait {:.0f}%", 100 * *progress.data_wait);
  if (age > kStalledSeconds) text += fmt::format("  (no news for {})", clock_text(age));
  return text;
}

std::string bar(const Progress& progress, int room) {
  const int width = std::min(room - 3, 30);
  if (progress.total <= 0 || width < 4) return "";
  const auto filled =
      static_cast<int>(std::min(progress.done, progress.total) * width / progress.total);
  return '[' + std::string(filled, '#') + std::string(width - filled, '.') + "] ";
}

void print(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

Console::Console() : terminal_(is_terminal()) {}

Console::~Console() {
  end_progress();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (drawer_.joinable()) drawer_.join();
}

void Console::note(const std::string& message) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  progress_.reset();
  print(printable(message) + '\n');
  since_line_.restart();
}

void Console::warning(const std::string& message) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  print("warning: " + printable(message) + '\n');
}

void Console::progress(const Progress& progress) {
  // A download has nothing to save, never asks whether to stop, and may be waiting for minutes.
  if (progress.unit == "B" && stop_signal_pending()) throw std::runtime_error("interrupted");
  const std::lock_guard lock(mutex_);
  // No sooner, because ranks are forked before it.
  if (!drawer_.joinable()) drawer_ = std::thread([this] { draw_until_stopped(); });
  if (progress.activity != activity_ || progress.done == 0) {
    since_activity_.restart();
    done_before_ = progress.done;
  }
  activity_ = progress.activity;
  reported_at_ = since_activity_.seconds();
  progress_ = progress;
}

void Console::end_progress() {
  const std::lock_guard lock(mutex_);
  erase_bar();
  progress_.reset();
}

bool Console::print_result(const std::string& text) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  has_printed_result_ = true;
  std::fputs(text.c_str(), stdout);
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
}

void Console::draw_until_stopped() {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, kRedrawInterval, [this] { return stopping_; })) {
    if (progress_) draw();
  }
}

void Console::draw() {
  const std::string activity = printable(progress_->activity) + ' ';
  const std::string rest =
      figures(*progress_, done_before_, reported_at_, since_activity_.seconds() - reported_at_);
  if (!terminal_) {
    if (since_line_.every(kPlainLineSeconds)) print(activity + ' ' + rest + '\n');
    return;
  }
  // A line that wraps could not be drawn over.
  const int columns = terminal_columns() - 1;
  const int room = columns - static_cast<int>(activity.size() + rest.size());
  print('\r' + (activity + bar(*progress_, room) + rest).substr(0, columns) + "\x1b[K");
  bar_shown_ = true;
}

void Console::erase_bar() {
  if (bar_shown_) print("\r\x1b[K");
  bar_shown_ = false;
}

}  // namespace flatout::cli
