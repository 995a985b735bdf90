#include "engine/classify.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "flatout/stopwatch.h"

namespace flatout::inline engine {

namespace {

Outcomes of_all_ranks(const Outcomes& own, Group& group) {
  struct Fixed {
    Mistake guess;
    bool in_top5;
    std::uint64_t content_key;
  };
  std::vector<Fixed> fixed;
  std::vector<LabelCall> calls;
  for (const Scores::Outcome& outcome : own) {
    fixed.push_back({outcome.guess, outcome.in_top5, outcome.content_key});
    calls.insert(calls.end(), outcome.calls.begin(), outcome.calls.end());
  }
  fixed = group.join<Fixed>(fixed);
  if (group.any(calls.empty() ? 0 : 1) != 0) calls = group.join<LabelCall>(calls);
  Outcomes all;
  auto next = calls.begin();
  for (const auto& [guess, in_top5, content_key] : fixed) {
    const auto first = std::exchange(next, next + std::ssize(calls) / std::ssize(fixed));
    all.push_back({guess, in_top5, content_key, {first, next}});
  }
  return all;
}

}  // namespace

void classify_all(Classifier& classifier, Loader& loader, const Progress& progress,
                  Observer& observer,
                  const std::function<void(std::int64_t, int, std::span<const float>)>& visit,
                  const BatchFilter& filter) {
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
      classifier.write(filter ? filter(*batch) : *batch);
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

Outcomes judge_all(const ModelSpec& spec, Classifier& classifier, Loader& loader,
                   const Samples& samples, const char* activity, Observer& observer, Group& group,
                   const BatchFilter& filter) {
  Outcomes outcomes;
  classify_all(
      classifier, loader, {.activity = activity, .total = samples.size()}, observer,
      [&](std::int64_t sample, int label, std::span<const float> logits) {
        outcomes.push_back(task_of(spec).judge(sample, label, logits, spec.thresholds));
        outcomes.back().content_key = samples.content_key(sample);
      },
      filter);
  if (group.size() > 1) outcomes = of_all_ranks(outcomes, group);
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

}  // namespace flatout::inline engine
