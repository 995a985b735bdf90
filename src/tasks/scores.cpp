#include "tasks/scores.h"

#include <algorithm>
#include <cmath>

namespace flatout::inline tasks {
namespace {

double log_sum_exp(std::span<const float> logits) {
  const double top = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - top);
  return top + std::log(sum);
}

}  // namespace

std::vector<double> softmax(std::span<const float> logits) {
  const double total = log_sum_exp(logits);
  std::vector<double> probabilities;
  probabilities.reserve(logits.size());
  for (const float logit : logits) probabilities.push_back(std::exp(logit - total));
  return probabilities;
}

bool all_finite(std::span<const float> values) {
  return std::all_of(values.begin(), values.end(),
                     [](float value) { return std::isfinite(value); });
}

Scores::Outcome Scores::judge(std::int64_t sample, int label, std::span<const float> logits) {
  const double total = log_sum_exp(logits);
  const double loss = total - logits[label];
  if (!all_finite(logits)) return {{sample, label, -1, 0, loss}};
  const auto predicted = static_cast<int>(std::ranges::max_element(logits) - logits.begin());
  int ahead = 0;
  for (int index = 0; index < std::ssize(logits); ++index) {
    if (logits[index] > logits[label] || (logits[index] == logits[label] && index < label)) ++ahead;
  }
  return {{sample, label, predicted, std::exp(logits[predicted] - total), loss}, ahead < 5};
}

void Scores::add(const Outcome& outcome) {
  const Mistake& guess = outcome.guess;
  ++top1_.samples;
  ++per_class_[guess.actual].samples;
  loss_ += guess.loss;
  ++confusion_[{guess.actual, guess.predicted}];
  if (outcome.in_top5) ++top5_;
  if (guess.predicted < 0) {
    ++non_finite_;
  } else if (guess.predicted == guess.actual) {
    ++top1_.correct;
    ++per_class_[guess.actual].correct;
  } else {
    keep_if_among_worst(guess);
  }
}

void Scores::add_of_several(const Mistake& worst) {
  ++top1_.samples;
  loss_ += worst.loss;
  if (!std::isfinite(worst.loss)) {
    ++non_finite_;
  } else if (worst.predicted == worst.actual) {
    ++top1_.correct;
  } else {
    keep_if_among_worst(worst);
  }
}

void Scores::keep_if_among_worst(const Mistake& mistake) {
  constexpr std::size_t kMostMistakes = 36;
  mistakes_.insert(
      std::ranges::upper_bound(mistakes_, mistake.loss, std::greater(), &Mistake::loss), mistake);
  if (mistakes_.size() > kMostMistakes) mistakes_.pop_back();
}

std::vector<ConfusionCell> Scores::confusion() const {
  std::vector<ConfusionCell> cells;
  cells.reserve(confusion_.size());
  for (const auto& [pair, count] : confusion_) cells.push_back({pair.first, pair.second, count});
  return cells;
}

}  // namespace flatout::inline tasks
