#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// For models that give an image several labels.
namespace flatout::inline tasks {

double sigmoid(double logit);
double binary_loss(double logit, double target);

// A model's logits beside the true marks, 1 or 0. Both are [images][labels].
struct MarkedLogits {
  int labels = 0;
  std::span<const float> logits;
  std::span<const float> marks;
};

// As scikit-learn's. Unset if no image has the label. A logit that is NaN ranks last.
std::optional<double> average_precision(const MarkedLogits& scored, int label);
// Over the labels that have one; 0 if none has.
double mean_average_precision(const MarkedLogits& scored);

constexpr float kEvenThreshold = 0.5F;
// For each label, the probability from which it is best given, by F1.
std::vector<float> choose_thresholds(const MarkedLogits& scored);

}  // namespace flatout::inline tasks
