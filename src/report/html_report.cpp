#include "report/html_report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "flatout/text.h"
#include "report/page_assets.h"

namespace flatout::inline report {
namespace {

using Json = nlohmann::ordered_json;

// JSON has only finite numbers, so the others are the strings that JavaScript's Number() reads.
Json number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

Json json(const std::string& name) { return printable(name); }

Json json(const RunReport::Fact& fact) {
  return {{"name", json(fact.name)}, {"value", json(fact.value)}};
}

Json json(const TrainingPoint& point) {
  return {{"step", point.step},
          {"loss", number(point.loss)},
          {"top1", number(point.top1)},
          {"rate", number(point.learning_rate)},
          {"speed", number(point.images_per_second)},
          {"wait", number(point.data_wait)}};
}

Json json(const ValidationPoint& point) {
  return {{"step", point.step}, {"loss", number(point.loss)}, {"top1", number(point.top1)}};
}

// Without names, since there can be as many cells as samples.
Json json(const ConfusionCell& cell) { return {cell.actual, cell.predicted, cell.count}; }

Json json(const MistakePicture& mistake) {
  return {{"path", json(mistake.path)},
          {"actual", mistake.actual},
          {"predicted", mistake.predicted},
          {"probability", number(mistake.probability)},
          {"image", picture_url(mistake.picture)},
          {"heat", picture_url(mistake.heat)}};
}

Json json(const Figure& figure) {
  Json lines = Json::array();
  for (const auto& [name, value] : figure.lines)
    lines.push_back(Json::array({json(name), json(value)}));
  return {{"path", json(figure.path)}, {"image", picture_url(figure.picture)}, {"lines", lines}};
}

Json json(const Gallery& gallery) {
  Json figures = Json::array();
  for (const Figure& figure : gallery.figures) figures.push_back(json(figure));
  return {{"id", gallery.id},
          {"title", gallery.title},
          {"note", json(gallery.note)},
          {"figures", figures}};
}

Json json(const LabelScore& label) {
  return {{"support", label.samples},
          {"averagePrecision", label.average_precision ? Json(*label.average_precision) : Json()},
          {"precision", label.precision},
          {"recall", label.recall},
          {"f1", label.f1}};
}

template <class Item>
Json json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json(item));
  return list;
}

Json json(const MultiLabelScore& score) {
  return {{"map", score.map}, {"microF1", score.micro_f1}, {"labels", json(score.labels)}};
}

Json json(const RunReport& report) {
  return {{"isEvaluation", report.is_evaluation},
          {"title", json(report.title)},
          {"status", json(report.status)},
          {"running", report.running},
          {"facts", json(report.facts)},
          {"plannedSteps", report.planned_steps},
          {"epochSteps", std::max<std::int64_t>(report.epoch_steps, 1)},
          {"training", json(report.history.training)},
          {"validation", json(report.history.validation)},
          {"classes", json(report.classes)},
          {"bestStep", report.best_step ? Json(*report.best_step) : Json()},
          {"confusion", json(report.confusion)},
          {"mistakes", json(report.mistakes)},
          {"audit", json(report.audit)},
          {"stages", json(report.stages)},
          {"scores", json(report.scores)},
          {"scoredOnTest", report.scored_on_test},
          {"multiLabel", report.is_multi_label},
          {"labelScores", report.label_scores ? json(*report.label_scores) : Json()}};
}

// Without a "<", no text can end the element that holds it.
std::string for_a_script_element(const Json& data) {
  std::string text;
  for (const char character : data.dump()) {
    if (character == '<') {
      text += "\\u003c";
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace

// The report travels as data, and the script puts it on the page as text nodes.
std::string html_report(const RunReport& report) {
  const std::string policy = fmt::format(
      "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; "
      "base-uri 'none'; form-action 'none'",
      base64(kPageStyle.sha256), base64(kPageScript.sha256));
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>flatout</title>
<link rel="icon" href="data:,">
<style>{}</style>
</head>
<body>
<noscript>This report needs JavaScript. The main figures are also in metrics.csv.</noscript>
<script id="report" type="application/json">{}</script>
<script type="module">{}</script>
</body>
</html>
)",
                     policy, kPageStyle.text, for_a_script_element(json(report)), kPageScript.text);
}

}  // namespace flatout::inline report
