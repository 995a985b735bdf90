#pragma once

#include <vector>

#include "tasks/label_metrics.h"

namespace flatout::inline features {

// A model's class scores for images that it was not fitted to.
struct Trial {
  int classes = 0;
  std::vector<int> labels;
  std::vector<float> scores;  // [labels][classes]
  std::vector<float> marks;   // likewise, with several labels an image

  bool is_right(std::size_t row) const;
  std::size_t errors() const;
  void append(const Trial& more);
  MarkedLogits marked() const { return {classes, scores, marks}; }
  double top1() const {
    return 1 - static_cast<double>(errors()) / static_cast<double>(labels.size());
  }
};

struct Calibration {
  double sharpness = 1;  // the factor on the scores that gives the least loss
  double loss = 0;       // with that factor; it compares models with far less noise than errors do
};
// `class_weights` may be empty.
Calibration calibrate(const Trial& trial, const std::vector<float>& class_weights);

// Those of a model whose scores are multiplied by `sharpness`.
std::vector<float> thresholds_for(Trial trial, double sharpness);

// With one label an image, the classes whose images get their own class's score no higher than
// chance would explain.
std::vector<int> classes_at_chance(const Trial& trial);

}  // namespace flatout::inline features
