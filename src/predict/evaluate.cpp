#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "data/class_table.h"
#include "data/output_path.h"
#include "engine/classify.h"
#include "engine/fastest_form.h"
#include "flatout/stopwatch.h"
#include "predict/inference_model.h"
#include "run/lineage.h"
#include "run/score_sections.h"

namespace flatout {

namespace {

std::string score_page(const InferenceOptions& options, const std::string& data,
                       const Headline& headline, const Samples& samples, const Model& model,
                       Device& device) {
  RunReport report{.title = options.model,
                   .status = "Evaluation",
                   .facts = {{"Model", fmt::format("{} at {}", model.spec.network->name,
                                                   to_string(model.spec.input_size()))},
                             {"Data", data}},
                   .scores = {fact_of("Evaluated", headline.score)},
                   .is_multi_label = model.spec.is_multi_label(),
                   .is_evaluation = true};
  for (const ClassLabel& label : model.spec.classes) report.classes.push_back(label.name);
  const BestModel scored = BestModel::of(0, headline);
  show_scores(report, scored, samples, model.spec.preprocessing, device.context().pool);
  show_heat_maps(report, scored, samples, model, device);
  return html_report(report);
}

}  // namespace

Evaluation evaluate(const InferenceOptions& options, const std::string& data, Observer& observer,
                    const OutputFile& html) {
  if (!html.path.empty())
    check_output({html.path,
                  OutputKind::score_page,
                  "--html",
                  html.force,
                  {data, options.classes},
                  options.model,
                  options.reading});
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
  classifier.start(model.weights);
  if (html.path.empty()) model.weights = {};

  const Stopwatch watch;
  Outcomes outcomes = judge_all(model.spec, classifier, loader, samples, "evaluating", observer);
  const double rate = static_cast<double>(outcomes.size()) / watch.seconds();
  const Headline headline =
      task.summarize(std::move(outcomes),
                     {samples, classes, origin, record ? &*record : nullptr, options.score_seen});
  if (!html.path.empty())
    write_file(link_target(html.path), score_page(options, data, headline, samples, model, device));
  const auto& [scores, score] = headline;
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
