#include <utility>

#include "data/class_table.h"
#include "engine/classify.h"
#include "engine/fastest_form.h"
#include "flatout/stopwatch.h"
#include "predict/inference_model.h"
#include "run/lineage.h"

namespace flatout {

Evaluation evaluate(const InferenceOptions& options, const std::string& data, Observer& observer) {
  Device device(options.compute, observer);
  Model model = open_for_inference(options, observer);
  const std::vector<ClassLabel> classes = model.spec.classes;
  const Task& task = task_of(model.spec);
  std::string origin;
  Samples samples = open_evaluation_data(data, classes, device.context(),
                                         reading_for(options.reading, model.spec), &origin);
  if (model.has_unnamed_classes) require_known_order(samples, classes.size(), options.model);
  samples.keep_content_keys();
  const std::optional<TrainingRecord> record = record_of_model(options.model, device.context());
  const int rows = batch_size_for(options, model.spec, samples.size());
  Classifier classifier(fastest_form(model.spec, rows, device), rows, device);
  Loader loader(samples, {model.spec.preprocessing, classifier.batch_size(), options.loading},
                device.context());
  classifier.start(std::exchange(model.weights, {}));

  const Stopwatch watch;
  Outcomes outcomes = judge_all(model.spec, classifier, loader, samples, "evaluating", observer);
  const double rate = static_cast<double>(outcomes.size()) / watch.seconds();
  const auto [scores, score] =
      task.summarize(std::move(outcomes),
                     {samples, classes, origin, record ? &*record : nullptr, options.score_seen});
  Evaluation result{.samples = score.samples,
                    .top1 = score.top1,
                    .top5 = scores.top5().accuracy(),
                    .images_per_second = rate,
                    .skipped = loader.skipped(),
                    .score = score};
  for (int index = 0; index < std::ssize(scores.per_class()); ++index) {
    const Scores::Count& count = scores.per_class()[index];
    if (count.samples == 0) continue;
    result.per_class.push_back({index, classes[index], count.samples, count.accuracy()});
  }
  return result;
}

}  // namespace flatout
