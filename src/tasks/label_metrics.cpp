#include "tasks/label_metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

namespace flatout::inline tasks {
namespace {

struct Marked {
  float logit;
  float mark;
};

std::vector<Marked> column_of(const MarkedLogits& scored, int label) {
  std::vector<Marked> column;
  for (std::size_t at = label; at < scored.logits.size(); at += scored.labels)
    column.push_back(
        {std::isnan(scored.logits[at]) ? -INFINITY : scored.logits[at], scored.marks[at]});
  return column;
}

double positives_in(const std::vector<Marked>& column) {
  return static_cast<double>(std::ranges::count(column, 1.0F, &Marked::mark));
}

// An image near the cut counts as partly chosen, so that the best cut does not cling to one image.
double smoothed_f1(const std::vector<Marked>& column, double positives, double cut) {
  constexpr double kBlur = 0.3;
  double chosen = 0;
  double found = 0;
  for (const auto [logit, mark] : column) {
    const double share = sigmoid((logit - cut) / kBlur);
    chosen += share;
    found += share * mark;
  }
  return 2 * found / (chosen + positives);
}

float threshold_for(const std::vector<Marked>& column) {
  constexpr double kFewest = 5;
  constexpr double kStep = 0.25;
  constexpr int kMostSteps = 16;
  // A cut further from even has to gain at least this.
  constexpr double kLeastGain = 1e-3;
  const double positives = positives_in(column);
  if (std::min(positives, static_cast<double>(column.size()) - positives) < kFewest)
    return kEvenThreshold;
  double best_cut = 0;
  double best = smoothed_f1(column, positives, 0);
  for (int steps = 1; steps <= kMostSteps; ++steps) {
    for (const double cut : {-steps * kStep, steps * kStep}) {
      const double f1 = smoothed_f1(column, positives, cut);
      if (f1 > best + kLeastGain) std::tie(best, best_cut) = std::pair(f1, cut);
    }
  }
  return static_cast<float>(sigmoid(best_cut));
}

}  // namespace

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

double binary_loss(double logit, double target) {
  return std::max(logit, 0.0) - logit * target + std::log1p(std::exp(-std::abs(logit)));
}

std::optional<double> average_precision(const MarkedLogits& scored, int label) {
  std::vector<Marked> column = column_of(scored, label);
  const double positives = positives_in(column);
  if (positives == 0) return {};
  std::ranges::sort(column, std::greater(), &Marked::logit);
  double sum = 0;
  double found = 0;
  double counted = 0;
  for (std::size_t place = 0; place < column.size(); ++place) {
    found += column[place].mark;
    // Images with the same logit come in together.
    if (place + 1 < column.size() && column[place + 1].logit == column[place].logit) continue;
    sum += (found - counted) * found / static_cast<double>(place + 1);
    counted = found;
  }
  return sum / positives;
}

double mean_average_precision(const MarkedLogits& scored) {
  double sum = 0;
  double count = 0;
  for (int label = 0; label < scored.labels; ++label) {
    const std::optional<double> precision = average_precision(scored, label);
    sum += precision.value_or(0);
    count += precision ? 1 : 0;
  }
  return count > 0 ? sum / count : 0;
}

std::vector<float> choose_thresholds(const MarkedLogits& scored) {
  std::vector<float> thresholds(scored.labels);
  for (int label = 0; label < scored.labels; ++label)
    thresholds[label] = threshold_for(column_of(scored, label));
  return thresholds;
}

}  // namespace flatout::inline tasks
