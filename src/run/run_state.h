#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flatout/data.h"
#include "ops/update.h"
#include "report/html_report.h"
#include "tasks/headline.h"

namespace flatout::inline run {

// Sums since the start of a run. The difference of two describes the steps between them.
struct RunTotals {
  Totals totals;
  double images = 0;
  double seconds = 0;  // of training, waits for data included
  double seconds_waited = 0;
};

TrainingPoint point_between(const RunTotals& earlier, const RunTotals& later, std::int64_t step,
                            double learning_rate);

// The validation of the weights in best.safetensors.
struct BestModel {
  std::int64_t step = 0;
  std::optional<double> top1;  // or mAP, here and in the history; unset without validation data
  std::vector<ConfusionCell> confusion;
  std::vector<Mistake> mistakes;
  std::optional<Score> score;  // not stored: a resumed run scores the file anew

  static BestModel of(std::int64_t step, const Headline& headline) {
    return {step, headline.score.headline(), headline.scores.confusion(),
            headline.scores.mistakes(), headline.score};
  }
};

// All of a checkpoint but its tensors. Positions count batches through all the epochs; they
// are ahead of the steps only where a whole batch was unreadable.
struct RunState {
  // What a resumed run must share with this one, by the name of its flag.
  std::map<std::string, std::string> identity;
  std::optional<StoredSplit> split;  // unset in a checkpoint of version 1

  std::int64_t position = 0;
  std::int64_t steps = 0;
  std::int64_t reviewed_position = 0;  // that of the last row of metrics.csv
  RunTotals now;
  RunTotals at_last_point;
  RunTotals at_last_review;  // at that row

  std::optional<BestModel> best;
  std::optional<double> top1_to_beat;  // for --patience
  int stale_validations = 0;

  History history;
  std::string metrics;  // the rows of metrics.csv
  std::vector<SkippedFile> skipped;
};

std::string encode(const RunState& state);
// Throws InputError if the bytes are damaged.
RunState decode_run_state(const std::string& bytes);

}  // namespace flatout::inline run
