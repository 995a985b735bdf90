#pragma once

#include <filesystem>
#include <string>

#include "flatout/inference.h"

namespace flatout {

// A header and a row for each prediction. No cell is a spreadsheet formula. The file is made by the
// first flush that has a row, and from then on holds whole rows only.
class PredictionsCsv {
 public:
  explicit PredictionsCsv(std::filesystem::path file) : file_(std::move(file)) {}

  void add(const Prediction& prediction);
  void flush();

 private:
  std::filesystem::path file_;
  bool made_ = false;
  std::string pending_;
};

// Any bytes as a cell that a spreadsheet shows as text.
std::string text_cell(std::string_view bytes);

}  // namespace flatout
