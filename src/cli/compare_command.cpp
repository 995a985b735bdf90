#include <fmt/core.h>

#include <memory>

#include "cli/commands.h"
#include "cli/score_output.h"
#include "flatout/compare.h"
#include "flatout/fields.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], printable(row[column]).size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      text += fmt::format("{:<{}}  ", printable(row[column]), widths[column]);
    text += printable(row.back()) + '\n';
  }
  return text;
}

std::string text_of(const Comparison& comparison, const std::string& page) {
  std::vector<std::vector<std::string>> settings{{"Setting"}};
  for (const ComparedRun& run : comparison.runs) settings[0].push_back(run.run);
  for (const auto& [name, values] : comparison.differences) {
    std::vector<std::string>& row = settings.emplace_back(1, name);
    for (const std::string& value : values) row.push_back(value.empty() ? "-" : value);
  }
  std::string text =
      (settings.size() > 1 ? aligned(settings) : "The runs have the same settings.\n") + '\n' +
      aligned(table_of(comparison)) + '\n';
  for (const std::string& verdict : verdicts_of(comparison)) text += printable(verdict) + '\n';
  return text + "Curves: " + printable(page) + '\n';
}

Report report(const Comparison& comparison, const std::string& page) {
  Json runs = Json::array();
  for (const ComparedRun& run : comparison.runs) {
    Json gap;
    if (run.gap) {
      gap = {{"size", run.gap->size},
             {"interval", {run.gap->low, run.gap->high}},
             {"more_than_noise", run.gap->is_more_than_noise()},
             {"shared_images", run.gap->shared_images}};
    }
    runs.push_back({{"run", run.run},
                    {"network", run.network},
                    {"score", score_json(run.score)},
                    {"gap", gap},
                    {"images_per_second", run.images_per_second}});
  }
  Json differences = Json::object();
  for (const auto& [name, values] : comparison.differences) differences[name] = values;
  return {dump({{"runs", runs},
                {"best", comparison.best ? Json(comparison.runs[*comparison.best].run) : Json()},
                {"differences", differences},
                {"page", page}}),
          text_of(comparison, page)};
}

}  // namespace

void add_compare_command(const Command& root) {
  Command command =
      root.subcommand("compare", "Compare runs, and say whether a gap is more than noise",
                      "  flatout compare runs/photos-dinov2 runs/photos-resnet18");
  const auto options = std::make_shared<CompareOptions>();
  command.arguments("RUN", options->runs, "Two or more run folders");
  command("val", options->val, "Labelled images to score all of them on (default: each run's own)");
  command("out", options->out, "The page of curves to write");
  command.force(options->force);
  command.section("Device");
  for_each_field(options->compute, command);
  command.on_run([options](Observer& observer) {
    return report(compare_runs(*options, observer), options->out);
  });
}

}  // namespace flatout::cli
