#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flatout/score.h"
#include "report/history.h"
#include "report/pictures.h"

namespace flatout::inline report {

// How many validation samples of one class were taken for another, or for their own.
struct ConfusionCell {
  int actual = 0;
  int predicted = 0;  // -1: the model's output was not finite
  std::int64_t count = 0;
};

struct MistakePicture {
  std::string path;
  int actual = 0;
  int predicted = 0;
  double probability = 0;  // that the model gave its wrong answer
  Picture picture;
  Picture heat;  // where the model saw its wrong answer; empty until the run has ended
};

// Names, paths and values are arbitrary bytes.
struct RunReport {
  struct Fact {
    std::string name;
    std::string value;
  };

  std::string title;
  std::string status;    // such as "Training, epoch 2 of 5" or "Finished"
  bool running = false;  // the page then reloads itself
  std::vector<Fact> facts;
  std::int64_t planned_steps = 0;
  std::int64_t epoch_steps = 1;
  bool scored_on_test = false;  // what is called validation is a test part, and chooses nothing
  History history;
  std::vector<Fact> stages;  // of a run that works in stages, whose steps they are

  // The rest describes the best model, and is empty until there has been a validation.
  std::vector<std::string> classes;
  std::optional<std::int64_t> best_step;
  std::vector<Fact> scores;              // each in words
  std::vector<ConfusionCell> confusion;  // the cells that are not 0
  std::vector<MistakePicture> mistakes;  // the worst first

  // With several labels an image, these take the matrix's place, and validation's `top1` is mAP. A
  // mistake is then a label that was missed (`predicted` is -1) or added (`actual` is -1).
  bool is_multi_label = false;
  std::optional<MultiLabelScore> label_scores;

  std::vector<Gallery> audit;  // what the features say about the data
  bool is_evaluation = false;  // there is no run, and so there are only scores
};

// A whole page, which needs no other file and no network.
std::string html_report(const RunReport& report);

}  // namespace flatout::inline report
