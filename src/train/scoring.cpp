#include "train/scoring.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/stopwatch.h"

namespace flatout {
namespace {

double log_sum_exp(std::span<const float> logits) {
  const double top = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - top);
  return top + std::log(sum);
}

}  // namespace

void classify_all(Classifier& classifier, Loader& loader, const Progress& progress,
                  Observer& observer,
                  const std::function<void(std::int64_t, int, std::span<const float>)>& visit) {
  const std::size_t classes = classifier.classes();
  const Stopwatch watch;
  const double waited_before = loader.seconds_waited();
  Progress current = progress;
  Stopwatch since_report;
  observer.progress(current);
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    if (observer.stop_requested()) throw Interrupted();
    const std::span<const float> logits = classifier.logits(*batch);
    for (int row = 0; row < batch->size; ++row) {
      visit(batch->samples[row], batch->labels[row], logits.subspan(row * classes, classes));
    }
    current.done += batch->size;
    if (!since_report.every(0.1)) continue;
    current.data_wait = (loader.seconds_waited() - waited_before) / watch.seconds();
    observer.progress(current);
  }
}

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

void Scores::add(std::int64_t sample, int label, std::span<const float> logits) {
  constexpr std::size_t kMostMistakes = 36;
  ++top1_.samples;
  ++per_class_[label].samples;
  const double total = log_sum_exp(logits);
  const double loss = total - logits[label];
  loss_ += loss;
  if (!all_finite(logits)) {
    ++non_finite_;
    ++confusion_[{label, -1}];
    return;
  }
  const auto predicted = static_cast<int>(std::ranges::max_element(logits) - logits.begin());
  ++confusion_[{label, predicted}];
  int ahead = 0;
  for (int index = 0; index < std::ssize(logits); ++index) {
    if (logits[index] > logits[label] || (logits[index] == logits[label] && index < label)) ++ahead;
  }
  if (ahead < 5) ++top5_;
  if (predicted == label) {
    ++top1_.correct;
    ++per_class_[label].correct;
    return;
  }
  mistakes_.insert(std::ranges::upper_bound(mistakes_, loss, std::greater(), &Mistake::loss),
                   {sample, label, predicted, std::exp(logits[predicted] - total), loss});
  if (mistakes_.size() > kMostMistakes) mistakes_.pop_back();
}

std::vector<ConfusionCell> Scores::confusion() const {
  std::vector<ConfusionCell> cells;
  cells.reserve(confusion_.size());
  for (const auto& [pair, count] : confusion_) cells.push_back({pair.first, pair.second, count});
  return cells;
}

Scores score_all(Classifier& classifier, Loader& loader, const Progress& progress,
                 Observer& observer) {
  Scores scores(classifier.classes());
  classify_all(classifier, loader, progress, observer,
               [&](std::int64_t sample, int label, std::span<const float> logits) {
                 scores.add(sample, label, logits);
               });
  if (scores.top1().samples == 0) {
    reject("none of the images to score could be read; `flatout data check` lists the reasons");
  }
  if (scores.non_finite() > 0) {
    observer.warning(
        fmt::format("the model's output is not finite for {} images; they count as wrong",
                    scores.non_finite()));
  }
  return scores;
}

}  // namespace flatout
