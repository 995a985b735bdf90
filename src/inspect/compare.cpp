#include "flatout/compare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "data/content.h"
#include "data/output_path.h"
#include "engine/classify.h"
#include "flatout/fields.h"
#include "inspect/gap.h"
#include "options/flag_values.h"
#include "predict/inference_model.h"
#include "report/plain_page.h"
#include "run/lineage.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

// A run's metrics.csv, by the place of its columns. A cell without a number is NaN.
class Metrics {
 public:
  enum Column {
    kEpoch = 0,
    kTrainingLoss = 3,
    kValidationLoss = 5,
    kValidationScore,
    kRate,
    kColumns
  };

  explicit Metrics(const fs::path& run) {
    constexpr std::size_t kLargestFile = 1'000'000'000;
    std::istringstream lines(read_file(run / "metrics.csv", kLargestFile));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream cells(line);
      std::vector<double> row;
      for (std::string cell; std::getline(cells, cell, ',');)
        row.push_back(parse_amount(cell).value_or(NAN));
      if (row.size() >= kColumns && std::isfinite(row[kEpoch])) rows_.push_back(std::move(row));
    }
  }

  // Validations within an epoch are spread over it.
  std::vector<std::pair<double, double>> curve(Column column) const {
    std::map<double, std::vector<double>> by_epoch;
    for (const std::vector<double>& row : rows_) by_epoch[row[kEpoch]].push_back(row[column]);
    std::vector<std::pair<double, double>> points;
    for (const auto& [epoch, values] : by_epoch) {
      for (std::size_t place = 0; place < values.size(); ++place)
        points.emplace_back(
            epoch - 1 + static_cast<double>(place + 1) / static_cast<double>(values.size()),
            values[place]);
    }
    return points;
  }

  double last_rate() const { return rows_.empty() ? 0 : rows_.back()[kRate]; }

 private:
  std::vector<std::vector<double>> rows_;
};

TrainOptions settings_of(const std::string& run) {
  std::error_code absent;
  if (!fs::is_regular_file(fs::path(run) / "config.toml", absent))
    reject("{} is not a run folder; give folders that `flatout train` has made", run);
  return options_to_resume(run);
}

template <class Value>
std::string shown(const Value& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? shown(*value) : "";
  } else if constexpr (std::is_floating_point_v<Value>) {
    return fmt::format("{:.6g}", value);
  } else {
    return fmt::format("{}", value);
  }
}

std::vector<SettingDifference> differences_among(std::vector<TrainOptions> settings) {
  std::vector<SettingDifference> all;
  for (TrainOptions& options : settings) {
    options.out.clear();
    std::size_t place = 0;
    for_each_field(options, [&](const char* name, const auto& value, const char* /*help*/) {
      if (place == all.size()) all.push_back({name});
      all[place++].values.push_back(shown(value));
    });
  }
  std::erase_if(all, [](const SettingDifference& setting) {
    return std::ranges::count(setting.values, setting.values[0]) == std::ssize(setting.values);
  });
  return all;
}

bool is_right(const Scores::Outcome& outcome, const Samples& samples) {
  if (outcome.calls.empty()) return outcome.guess.predicted == outcome.guess.actual;
  std::vector<float> marks;
  samples.append_marks(outcome.guess.sample, marks);
  return std::ranges::equal(outcome.calls, marks, [](const LabelCall& call, float mark) {
    return call.is_chosen == (mark > 0);
  });
}

// On the images of `data` that the run was not trained on. It fills in the run's score.
std::vector<Answer> score_run(ComparedRun& run, const Model& model, const std::string& data,
                              const ReadOptions& reading, Device& device) {
  const ModelSpec& spec = model.spec;
  Observer quiet;
  std::string origin;
  Samples all = open_evaluation_data(data, spec.classes, {device.context().pool, quiet},
                                     reading_for(reading, spec), &origin);
  all.keep_content_keys();
  const TrainingRecord record =
      record_of_model(run.run, device.context()).value_or(TrainingRecord());
  const std::vector<std::uint64_t> keys = content_keys(all, device.context());
  std::vector<std::uint32_t> unseen;
  for (std::uint32_t sample = 0; sample < keys.size(); ++sample) {
    if (keys[sample] != 0 && !record.has_trained_on(keys[sample])) unseen.push_back(sample);
  }
  if (unseen.empty()) reject("it was trained on all of {}; give other images with --val", data);
  const Samples samples = all.subset(std::move(unseen));
  Classifier classifier(spec, batch_size_for({}, spec, samples.size()), device);
  classifier.start(model.weights);
  Loader loader(samples, {spec.preprocessing, classifier.batch_size()}, device.context());
  Outcomes outcomes =
      judge_all(spec, classifier, loader, samples, "evaluating", device.context().observer);
  std::vector<Answer> answers;
  for (const Scores::Outcome& outcome : outcomes) {
    const std::uint64_t group = samples.group(outcome.guess.sample);
    answers.push_back({outcome.content_key, group != 0 ? group : outcome.content_key,
                       is_right(outcome, samples)});
  }
  run.score =
      task_of(spec).summarize(std::move(outcomes), {samples, spec.classes, origin, &record}).score;
  return answers;
}

void find_gaps(Comparison& comparison, const std::vector<std::vector<Answer>>& answers) {
  std::vector<ComparedRun>& runs = comparison.runs;
  std::vector<int> scored;
  for (int index = 0; index < std::ssize(runs); ++index) {
    if (runs[index].score) scored.push_back(index);
  }
  if (scored.empty()) return;
  const int best = std::ranges::max(scored, {}, [&](int index) { return runs[index].score->top1; });
  comparison.best = best;
  // Any pair might have been the one that is tested.
  const auto pairs = static_cast<int>(scored.size() * (scored.size() - 1) / 2);
  for (const int index : scored) {
    if (index != best) runs[index].gap = gap_between(answers[best], answers[index], pairs);
  }
}

std::string page_of(const Comparison& comparison, const std::vector<Metrics>& metrics) {
  PlainPage page(fmt::format("Comparison of {} runs", comparison.runs.size()));
  page.section("Scores");
  const std::vector<std::vector<std::string>> table = table_of(comparison);
  page.table(table[0], {table.begin() + 1, table.end()});
  for (const std::string& verdict : verdicts_of(comparison)) page.paragraph(verdict);

  page.section("Settings that differ");
  std::vector<std::string> headings{"Setting"};
  for (const ComparedRun& run : comparison.runs) headings.push_back(run.run);
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, values] : comparison.differences) {
    std::vector<std::string>& row = rows.emplace_back(values);
    row.insert(row.begin(), name);
  }
  rows.empty() ? page.paragraph("The runs have the same settings.") : page.table(headings, rows);

  for (const auto& [title, column] : {std::pair("Validation score", Metrics::kValidationScore),
                                      std::pair("Validation loss", Metrics::kValidationLoss),
                                      std::pair("Training loss", Metrics::kTrainingLoss)}) {
    std::vector<PlainPage::Line> lines;
    for (std::size_t index = 0; index < metrics.size(); ++index)
      lines.push_back({comparison.runs[index].run, metrics[index].curve(column)});
    page.section(title);
    page.chart("Epoch, or stage", lines);
  }
  return page.html();
}

}  // namespace

Comparison compare_runs(const CompareOptions& options, Observer& observer) {
  if (options.runs.size() < 2) reject("there is nothing to compare; give two run folders or more");
  std::vector<TrainOptions> settings;
  std::vector<Metrics> metrics;
  for (const std::string& run : options.runs) {
    const TrainOptions& own = settings.emplace_back(settings_of(run));
    check_output({options.out,
                  OutputKind::comparison,
                  "--out",
                  options.force,
                  {own.data, own.val, options.val},
                  run});
    metrics.emplace_back(run);
  }

  Device device(options.compute, observer);
  Comparison comparison{.differences = differences_among(settings)};
  std::vector<std::vector<Answer>> answers(settings.size());
  for (std::size_t index = 0; index < settings.size(); ++index) {
    const TrainOptions& own = settings[index];
    ComparedRun& run = comparison.runs.emplace_back(
        ComparedRun{.run = options.runs[index], .images_per_second = metrics[index].last_rate()});
    try {
      const Model model = open_for_inference({.model = run.run}, observer);
      run.network = model.spec.network->name;
      answers[index] =
          !options.val.empty()
              ? score_run(run, model, options.val, {}, device)
              : score_run(run, model, own.val.empty() ? own.data : own.val, own.reading, device);
    } catch (const InputError& error) {
      if (!options.val.empty()) throw;
      observer.warning(fmt::format("{} is not scored: {}", run.run, error.what()));
    }
  }
  find_gaps(comparison, answers);
  write_file(link_target(options.out), page_of(comparison, metrics));
  return comparison;
}

std::vector<std::vector<std::string>> table_of(const Comparison& comparison) {
  std::vector<std::vector<std::string>> rows{
      {"Run", "Network", "Score", "95% interval", "Images", "Training img/s"}};
  for (const ComparedRun& run : comparison.runs) {
    const std::optional<Score>& score = run.score;
    rows.push_back(
        {run.run, run.network,
         score ? fmt::format("{} {}", headline_name(*score), headline_text(*score)) : "-",
         score && !score->multi_label
             ? fmt::format("{:.1f}% to {:.1f}%", 100 * score->low, 100 * score->high)
             : "-",
         score ? std::to_string(score->samples) : "-",
         fmt::format("{:.1f}", run.images_per_second)});
  }
  return rows;
}

std::vector<std::string> verdicts_of(const Comparison& comparison) {
  std::vector<std::string> verdicts;
  for (const ComparedRun& run : comparison.runs) {
    if (!run.gap) continue;
    const Gap& gap = *run.gap;
    std::string& verdict = verdicts.emplace_back(fmt::format(
        "{} is {:.1f} points ahead of {}{} ({:.1f} to {:.1f}), which {}.",
        comparison.runs[*comparison.best].run, 100 * gap.size, run.run,
        run.score->multi_label ? " in images with every label right" : "", 100 * gap.low,
        100 * gap.high, gap.is_more_than_noise() ? "is more than noise" : "may be noise"));
    if (gap.shared_images < run.score->samples)
      verdict += fmt::format(
          " They were scored on {} of the same images; --val gives a sharper comparison.",
          gap.shared_images);
  }
  return verdicts;
}

}  // namespace flatout
