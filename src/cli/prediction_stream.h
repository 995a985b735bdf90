#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "flatout/predictions_csv.h"
#include "flatout/stopwatch.h"

namespace flatout::cli {

// Prints predictions, and writes them to a CSV file, as they come. So memory stays flat, and a
// command that is stopped leaves what it had.
class PredictionStream {
 public:
  PredictionStream(Console& console, bool json, std::optional<PredictionsCsv> csv);

  void add(const Prediction& prediction);
  // Either of these ends the output, which is then a whole document.
  void finish(const std::vector<SkippedFile>& skipped);
  void abandon(const std::string& error);

 private:
  void flush();

  Console& console_;
  bool json_;
  std::optional<PredictionsCsv> csv_;
  bool begun_ = false;
  std::string pending_;
  Stopwatch since_flush_;
};

}  // namespace flatout::cli
