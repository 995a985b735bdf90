#include "engine/classify.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "flatout/stopwatch.h"

namespace flatout::inline engine {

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

Outcomes judge_all(const Task& task, Classifier& classifier, Loader& loader, const Samples& samples,
                   const char* activity, Observer& observer, Group& group,
                   const BatchFilter& filter) {
  Outcomes outcomes;
  classify_all(
      classifier, loader, {.activity = activity, .total = samples.size()}, observer,
      [&](std::int64_t sample, int label, std::span<const float> logits) {
        outcomes.push_back(task.judge(sample, label, logits));
        outcomes.back().content_key = samples.content_key(sample);
      },
      filter);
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

}  // namespace flatout::inline engine
