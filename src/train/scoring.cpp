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
  std::vector<std::pair<std::int64_t, int>> running;  // the samples and labels on the device
  const auto finish_running = [&] {
    if (running.empty()) return;
    const std::span<const float> logits = classifier.read(static_cast<int>(running.size()));
    for (std::size_t row = 0; row < running.size(); ++row) {
      visit(running[row].first, running[row].second, logits.subspan(row * classes, classes));
    }
    running.clear();
  };
  while (const Batch* batch = loader.next()) {
    if (observer.stop_requested()) throw Interrupted();
    if (batch->size > 0) {
      classifier.write(*batch);
      finish_running();
      classifier.run();
    }
    for (int row = 0; row < batch->size; ++row)
      running.emplace_back(batch->samples[row], batch->labels[row]);
    current.done += batch->whole_size();
    if (!since_report.every(0.1)) continue;
    current.data_wait = (loader.seconds_waited() - waited_before) / watch.seconds();
    observer.progress(current);
  }
  finish_running();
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
  constexpr std::size_t kMostMistakes = 36;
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
    mistakes_.insert(
        std::ranges::upper_bound(mistakes_, guess.loss, std::greater(), &Mistake::loss), guess);
    if (mistakes_.size() > kMostMistakes) mistakes_.pop_back();
  }
}

std::vector<ConfusionCell> Scores::confusion() const {
  std::vector<ConfusionCell> cells;
  cells.reserve(confusion_.size());
  for (const auto& [pair, count] : confusion_) cells.push_back({pair.first, pair.second, count});
  return cells;
}

Outcomes judge_all(Classifier& classifier, Loader& loader, const Samples& samples,
                   const char* activity, Observer& observer, Group& group) {
  Outcomes outcomes;
  classify_all(classifier, loader, {.activity = activity, .total = samples.size()}, observer,
               [&](std::int64_t sample, int label, std::span<const float> logits) {
                 outcomes.push_back(Scores::judge(sample, label, logits));
                 outcomes.back().content_key = samples.content_key(sample);
               });
  if (group.size() > 1) outcomes = group.join<Scores::Outcome>(outcomes);
  if (outcomes.empty()) {
    reject("none of the images to score could be read; `flatout data check` lists the reasons");
  }
  const auto non_finite = std::ranges::count_if(
      outcomes, [](const Scores::Outcome& outcome) { return outcome.guess.predicted < 0; });
  if (non_finite > 0) {
    observer.warning(fmt::format(
        "the model's output is not finite for {} images; they count as wrong", non_finite));
  }
  return outcomes;
}

}  // namespace flatout
