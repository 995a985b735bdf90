#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/signals.h"
#include "flatout/observer.h"
#include "flatout/stopwatch.h"

namespace flatout::cli {

// Messages and progress, on standard error: a live bar on a terminal, otherwise a plain line now
// and then. A thread of its own does the drawing, so the display moves even while a step does not.
class Console final : public Observer {
 public:
  Console();
  ~Console() override;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  void note(const std::string& message) override;
  void warning(const std::string& message) override;
  void progress(const Progress& progress) override;
  bool stop_requested() override { return stop_signal_arrived(); }
  void end_progress();

  // Writes a piece of the result to standard output. False if that, or an earlier piece, failed.
  bool print_result(const std::string& text);
  bool has_printed_result() const { return has_printed_result_; }

 private:
  void draw_until_stopped();
  void draw();
  void erase_bar();

  bool terminal_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  bool bar_shown_ = false;
  bool has_printed_result_ = false;
  std::optional<Progress> progress_;
  std::string activity_;
  std::int64_t done_before_ = 0;
  double reported_at_ = 0;  // on the clock of the activity
  Stopwatch since_activity_;
  Stopwatch since_line_;
  std::thread drawer_;
};

}  // namespace flatout::cli
