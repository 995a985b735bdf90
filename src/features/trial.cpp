#include "features/trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "tasks/scores.h"

namespace flatout::inline features {
namespace {

std::span<const float> scores_in(const Trial& trial, std::size_t row) {
  return std::span(trial.scores).subspan(row * trial.classes, trial.classes);
}

double binary_loss_with(double sharpness, double doubt, const Trial& trial) {
  double sum = 0;
  for (std::size_t at = 0; at < trial.scores.size(); ++at)
    sum +=
        binary_loss(sharpness * trial.scores[at], std::lerp(double{trial.marks[at]}, 0.5, doubt));
  return sum / static_cast<double>(trial.scores.size());
}

double loss_with(double sharpness, const Trial& trial, const std::vector<float>& class_weights) {
  // As in Platt's scaling: a trial without errors does not prove that there will be none.
  const double doubt = 1 / static_cast<double>(trial.labels.size() + 2);
  if (!trial.marks.empty()) return binary_loss_with(sharpness, doubt, trial);
  double sum = 0;
  double total_weight = 0;
  for (std::size_t row = 0; row < trial.labels.size(); ++row) {
    const std::span<const float> scores = scores_in(trial, row);
    const double top = std::ranges::max(scores);
    double exponentials = 0;
    for (const float score : scores) exponentials += std::exp(sharpness * (score - top));
    const double mean = std::reduce(scores.begin(), scores.end(), 0.0) / trial.classes;
    const double target = (1 - doubt) * scores[trial.labels[row]] + doubt * mean;
    const double weight = class_weights.empty() ? 1 : class_weights[trial.labels[row]];
    sum += weight * (std::log(exponentials) + sharpness * (top - target));
    total_weight += weight;
  }
  return total_weight > 0 ? sum / total_weight : 0;
}

}  // namespace

bool Trial::is_right(std::size_t row) const {
  if (!marks.empty()) {
    return std::ranges::equal(
        scores_in(*this, row), std::span(marks).subspan(row * classes, classes),
        [](float score, float mark) { return mark > 0 ? score > 0 : score <= 0; });
  }
  return Scores::judge(0, labels[row], scores_in(*this, row)).guess.predicted == labels[row];
}

std::size_t Trial::errors() const {
  std::size_t count = 0;
  for (std::size_t row = 0; row < labels.size(); ++row) count += is_right(row) ? 0 : 1;
  return count;
}

void Trial::append(const Trial& more) {
  labels.insert(labels.end(), more.labels.begin(), more.labels.end());
  scores.insert(scores.end(), more.scores.begin(), more.scores.end());
  marks.insert(marks.end(), more.marks.begin(), more.marks.end());
}

std::vector<float> thresholds_for(Trial trial, double sharpness) {
  for (float& score : trial.scores) score *= static_cast<float>(sharpness);
  return choose_thresholds(trial.marked());
}

Calibration calibrate(const Trial& trial, const std::vector<float>& class_weights) {
  constexpr double kLeast = 0.125;
  constexpr double kMost = 32;
  // The loss is convex in the sharpness, so ever smaller steps find its least.
  Calibration best{1, loss_with(1, trial, class_weights)};
  for (const double step : {2.0, 1.3, 1.1}) {
    for (const double factor : {step, 1 / step}) {
      for (double next = best.sharpness * factor; next >= kLeast && next <= kMost;) {
        const double loss = loss_with(next, trial, class_weights);
        if (!(loss < best.loss)) break;
        best = {next, loss};
        next *= factor;
      }
    }
  }
  return best;
}

// By the Mann-Whitney test: how often an image of the class ranks above one of another.
std::vector<int> classes_at_chance(const Trial& trial) {
  constexpr std::size_t kFewestImages = 4;
  constexpr double kClearlyRanked = 0.8;
  constexpr double kSignificant = 2.5;  // standard errors
  if (!trial.marks.empty()) return {};
  std::vector<std::vector<double>> probabilities;
  for (std::size_t row = 0; row < trial.labels.size(); ++row)
    probabilities.push_back(softmax(scores_in(trial, row)));
  std::vector<int> found;
  for (int label = 0; label < trial.classes; ++label) {
    std::vector<double> own;
    std::vector<double> others;
    for (std::size_t row = 0; row < trial.labels.size(); ++row)
      (trial.labels[row] == label ? own : others).push_back(probabilities[row][label]);
    if (std::min(own.size(), others.size()) < kFewestImages) continue;
    std::ranges::sort(others);
    double above = 0;
    for (const double value : own) {
      const auto [first, last] = std::equal_range(others.begin(), others.end(), value);
      above += static_cast<double>((first - others.begin()) + (last - others.begin())) / 2;
    }
    const auto pairs = static_cast<double>(own.size() * others.size());
    const double error = std::sqrt(static_cast<double>(trial.labels.size() + 1) / (12 * pairs));
    if (above / pairs < std::min(kClearlyRanked, 0.5 + kSignificant * error))
      found.push_back(label);
  }
  return found;
}

}  // namespace flatout::inline features
