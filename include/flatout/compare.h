#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flatout/compute.h"
#include "flatout/observer.h"
#include "flatout/score.h"

namespace flatout {

// Each member is the flag or argument of the same name.
struct CompareOptions {
  std::vector<std::string> runs;
  std::string val;  // labelled images to score all runs on; empty: each run's own validation data
  std::string out = "comparison.html";
  ComputeOptions compute;
  bool force = false;  // replace an `out` that is not an earlier comparison
};

// How far a run's accuracy lies below the best run's. With several labels, that is the share of the
// images on which all are right.
struct Gap {
  double size = 0;
  double low = 0;  // the ends of its interval; all of a comparison's hold together with 95%
  double high = 0;
  std::int64_t shared_images = 0;  // that both were scored on

  bool is_more_than_noise() const { return low > 0; }
};

struct ComparedRun {
  std::string run;
  std::string network;
  std::optional<Score> score;  // of its best model; unset if its data is not at hand
  std::optional<Gap> gap;      // unset for the best run too
  double images_per_second = 0;
};

struct SettingDifference {
  std::string name;
  std::vector<std::string> values;  // one for each run; empty where it is not set
};

struct Comparison {
  std::vector<ComparedRun> runs;  // in the order given
  std::optional<int> best;
  std::vector<SettingDifference> differences;
};

// Scores each run's best model, and writes a page with their curves.
Comparison compare_runs(const CompareOptions& options, Observer& observer);

// The table of runs, its headings first.
std::vector<std::vector<std::string>> table_of(const Comparison& comparison);
// A sentence for each gap.
std::vector<std::string> verdicts_of(const Comparison& comparison);

}  // namespace flatout
