#include "flatout/predictions_csv.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "report/csv_cell.h"

namespace flatout {

PredictionsCsv::PredictionsCsv(std::filesystem::path file, const InferenceOptions& options,
                               const std::vector<std::string>& paths, bool force)
    : file_(std::move(file)) {
  Output output{file_, OutputKind::predictions, "--csv",        force,
                paths, options.model,           options.reading};
  output.inputs.push_back(options.classes);
  check_output(output);
}

void PredictionsCsv::add(const Prediction& prediction) {
  if (!made_ && pending_.empty()) {
    pending_ = kPredictionsOpening;
    if (prediction.stretch) pending_ += kStretchColumns;
    if (prediction.labels) pending_ += kLabelsColumn;
    for (std::size_t rank = 1; rank <= prediction.top.size(); ++rank) {
      pending_ += fmt::format(",class_{0},probability_{0}", rank);
    }
    if (prediction.unknown) pending_ += kUnknownColumn;
    pending_ += "\r\n";
  }
  pending_ += text_cell(prediction.path);
  if (const auto& stretch = prediction.stretch)
    pending_ += fmt::format(",{:.3f},{:.3f}", stretch->start, stretch->end);
  if (prediction.labels) {
    std::string names;
    for (const Guess& guess : *prediction.labels)
      names += (names.empty() ? "" : "|") + guess.label.name;
    pending_ += ',' + text_cell(names);
  }
  for (const Guess& guess : prediction.top) {
    pending_ += fmt::format(",{},{:.6g}", text_cell(guess.label.name), guess.probability);
  }
  if (prediction.unknown) pending_ += *prediction.unknown ? ",true" : ",false";
  pending_ += "\r\n";
}

void PredictionsCsv::flush() {
  const std::string rows = std::exchange(pending_, {});
  if (rows.empty()) return;
  made_ ? append_to_file(file_, rows) : write_file(link_target(file_), rows);
  made_ = true;
}

}  // namespace flatout
