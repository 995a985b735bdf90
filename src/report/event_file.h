#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "report/history.h"

namespace flatout::inline report {

// A run's curves for TensorBoard.
class EventFile {
 public:
  // Starts a file in `folder`, and removes the event files that flatout left there earlier: a
  // resumed run writes its whole history again, without the steps that were lost.
  explicit EventFile(const std::filesystem::path& folder, bool multi_label = false);

  // Appends the points that it has not written yet. Throws if it cannot write.
  void update(const History& history);

 private:
  void flush();

  std::filesystem::path path_;
  bool multi_label_;
  // What a failed append left over. The next goes on from the same byte, so the file is always
  // the start of a valid one, also for a reader that has seen half a record.
  std::string unwritten_;
  std::size_t training_written_ = 0;
  std::size_t validation_written_ = 0;
};

}  // namespace flatout::inline report
