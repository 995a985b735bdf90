#include <fmt/core.h>

#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/audit.h"
#include "flatout/fields.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

std::string text_of(const AuditResult& result, const std::string& page) {
  constexpr std::size_t kMostShown = 10;
  std::string text = result.suspects.empty() ? "" : "The labels that are most in doubt:\n";
  for (const AuditedImage& image :
       std::span(result.suspects).first(std::min(kMostShown, result.suspects.size())))
    text += printable(fmt::format("  {}: {}, but looks like {} ({:.3f})", image.path, image.label,
                                  image.suggested, image.score)) +
            '\n';
  return text + skipped_text(result.skipped) +
         fmt::format(
             "Images: {}; likely wrong labels: {}; groups of near-copies: {}; "
             "outliers: {}\nPage: {}\nTable: {}\n",
             result.samples, result.suspects.size(), result.near_copies.size(),
             result.outliers.size(), printable(page), printable(result.table));
}

Report report(const AuditResult& result, const std::string& page) {
  Json suspects = Json::array();
  for (const AuditedImage& image : result.suspects)
    suspects.push_back({{"path", image.path},
                        {"label", image.label},
                        {"suggested", image.suggested},
                        {"score", image.score}});
  Json groups = Json::array();
  for (const std::vector<AuditedImage>& group : result.near_copies) {
    Json& members = groups.emplace_back(Json::array());
    for (const AuditedImage& image : group)
      members.push_back({{"path", image.path}, {"label", image.label}});
  }
  Json outliers = Json::array();
  for (const AuditedImage& image : result.outliers)
    outliers.push_back({{"path", image.path}, {"label", image.label}, {"score", image.score}});
  return {dump({{"samples", result.samples},
                {"suspects", suspects},
                {"near_copies", groups},
                {"outliers", outliers},
                {"page", page},
                {"table", result.table},
                {"skipped", skipped_json(result.skipped)}}),
          text_of(result, page)};
}

}  // namespace

void add_audit_command(const Command& data) {
  Command command = data.subcommand("audit", "Find likely wrong labels, near-copies and outliers",
                                    "  flatout data audit photos");
  const auto options = std::make_shared<AuditOptions>();
  command.argument("DATA", options->data, "Labelled images; all their parts are examined");
  command("out", options->out, "The page to write; a CSV file goes beside it");
  command.force(options->force);
  command("model", options->model,
          "The network or model whose features are used (default: a pretrained DINOv2)");
  command("img-size", options->img_size,
          "Input size: 224 or 224x320 (default: as in training's first stage)");
  for_each_field(options->reading, command);
  command.section("Device");
  for_each_field(options->compute, command);
  command.main_flags({"out", "model", "img-size", "label-column", "device"});
  command.on_run([options](Observer& observer) {
    return report(audit_data(*options, observer), options->out);
  });
}

}  // namespace flatout::cli
