#include "report/html_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "image/codecs/png_writer.h"
#include "report/json_text.h"
#include "report/page_assets.h"

namespace flatout {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - start);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      group = group << 8U | (i < count ? static_cast<std::uint8_t>(bytes[start + i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= count ? kDigits[group >> (18 - 6 * i) & 63U] : '=';
    }
  }
  return text;
}

// JSON has only finite numbers, so the others are the strings that JavaScript's Number() reads.
std::string json_number(double value) {
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Infinity")" : R"("-Infinity")";
  return fmt::format("{}", value);
}

std::string thumbnail_url(const MistakePicture& mistake) {
  if (mistake.rgb.empty()) return "";
  const ImageView image{mistake.rgb.data(), mistake.height, mistake.width, 3};
  if (mistake.rgb.size() != image.byte_count()) {
    fail("the thumbnail of {} has {} bytes, but {}x{} RGB takes {}", mistake.path,
         mistake.rgb.size(), image.height, image.width, image.byte_count());
  }
  return "data:image/png;base64," + base64(encode_png(image));
}

std::string json(const std::string& name) { return json_text(name); }

std::string json(const RunReport::Fact& fact) {
  return fmt::format(R"({{"name":{},"value":{}}})", json_text(fact.name), json_text(fact.value));
}

std::string json(const TrainingPoint& point) {
  return fmt::format(R"({{"step":{},"loss":{},"top1":{},"rate":{},"speed":{},"wait":{}}})",
                     point.step, json_number(point.loss), json_number(point.top1),
                     json_number(point.learning_rate), json_number(point.images_per_second),
                     json_number(point.data_wait));
}

std::string json(const ValidationPoint& point) {
  return fmt::format(R"({{"step":{},"loss":{},"top1":{}}})", point.step, json_number(point.loss),
                     json_number(point.top1));
}

// Without names, since there can be as many cells as samples.
std::string json(const ConfusionCell& cell) {
  return fmt::format("[{},{},{}]", cell.actual, cell.predicted, cell.count);
}

std::string json(const MistakePicture& mistake) {
  return fmt::format(R"({{"path":{},"actual":{},"predicted":{},"probability":{},"image":"{}"}})",
                     json_text(mistake.path), mistake.actual, mistake.predicted,
                     json_number(mistake.probability), thumbnail_url(mistake));
}

template <class Item>
std::string json(const std::vector<Item>& items) {
  std::string list = "[";
  for (const Item& item : items) {
    if (list.size() > 1) list += ',';
    list += json(item);
  }
  return list + ']';
}

std::string json(const RunReport& report) {
  return fmt::format(
      R"({{"title":{},"status":{},"running":{},"facts":{},"plannedSteps":{},"epochSteps":{},)"
      R"("training":{},"validation":{},"classes":{},"bestStep":{},"confusion":{},"mistakes":{},)"
      R"("scores":{},"scoredOnTest":{}}})",
      json_text(report.title), json_text(report.status), report.running, json(report.facts),
      report.planned_steps, std::max<std::int64_t>(report.epoch_steps, 1),
      json(report.history.training), json(report.history.validation), json(report.classes),
      report.best_step ? std::to_string(*report.best_step) : "null", json(report.confusion),
      json(report.mistakes), json(report.scores), report.scored_on_test);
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
                     policy, kPageStyle.text, json(report), kPageScript.text);
}

}  // namespace flatout
