#include <fmt/core.h>

#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/explain.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

Json json_of(const Explanation& explanation) {
  const HeatMap& heat = explanation.heat;
  Json rows = Json::array();
  for (auto row = heat.values.begin(); row != heat.values.end(); row += heat.width)
    rows.push_back(std::vector(row, row + heat.width));
  Json nearest = Json::array();
  for (const SimilarImage& image : explanation.nearest)
    nearest.push_back(
        {{"path", image.path}, {"label", image.label}, {"similarity", image.similarity}});
  const Guess& guess = explanation.guess;
  return {{"path", explanation.path},         {"class", guess.label.name}, {"index", guess.index},
          {"probability", guess.probability}, {"nearest", nearest},        {"heat", rows}};
}

Report report(const Explanations& result, const std::string& out) {
  Json all = Json::array();
  std::string text;
  for (const Explanation& one : result.explanations) {
    all.push_back(json_of(one));
    text += printable(fmt::format("{}: {} {:.1f}%", one.path, one.guess.label.name,
                                  100 * one.guess.probability)) +
            '\n';
    for (const SimilarImage& image : one.nearest)
      text += printable(fmt::format("  like {} ({}, {:.2f})", image.path, image.label,
                                    image.similarity)) +
              '\n';
  }
  return {dump({{"out", out}, {"explanations", all}, {"skipped", skipped_json(result.skipped)}}),
          text + skipped_text(result.skipped) + "Wrote " + printable(out) + '\n'};
}

}  // namespace

void add_explain_command(const Command& root) {
  const Command command =
      root.subcommand("explain", "Show where a model looks, and the nearest training images",
                      "  flatout explain runs/photos-dinov2 rose.jpg --out why.html");
  const auto options = std::make_shared<ExplainOptions>();
  const auto paths = std::make_shared<std::vector<std::string>>();
  add_model_flags(command, options->inference);
  command.arguments("IMAGE", *paths, "Image files, or folders of them");
  command("out", options->out, "The .html or .png file to write");
  command.force(options->force);
  command("class", options->class_name, "The class to explain (default: the most probable)");
  command("nearest", options->nearest, "How many similar training images to show");
  command("data", options->data, "The training images (default: those of the model's run)");
  command.unlist({"frames"});
  command.main_flags({"device", "out", "class", "nearest", "data"});
  command.on_run([options, paths](Observer& observer) {
    return report(explain(*options, *paths, observer), options->out);
  });
}

}  // namespace flatout::cli
