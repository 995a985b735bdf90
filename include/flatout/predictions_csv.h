#pragma once

#include <filesystem>
#include <string>

#include "flatout/inference.h"

namespace flatout {

// A header and a row for each prediction. No cell is a spreadsheet formula. The file is made by the
// first flush that has a row, and from then on holds whole rows only.
class PredictionsCsv {
 public:
  // For predictions with these options and of these `paths`. Throws InputError if `file` is one of
  // their inputs or, without `force`, if it exists and is not an earlier file of predictions.
  PredictionsCsv(std::filesystem::path file, const InferenceOptions& options,
                 const std::vector<std::string>& paths, bool force = false);

  void add(const Prediction& prediction);
  void flush();

 private:
  std::filesystem::path file_;
  bool made_ = false;
  std::string pending_;
};

}  // namespace flatout
