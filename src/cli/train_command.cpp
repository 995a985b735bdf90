#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/train.h"
#include "train/option_fields.h"

namespace flatout::cli {
namespace {

Report report(const TrainResult& result) {
  Json classes = Json::array();
  for (const ClassLabel& label : result.classes) classes.push_back(label.name);
  const Json json{{"run_dir", result.run_dir},
                  {"model", result.model},
                  {"classes", classes},
                  {"train_samples", result.train_samples},
                  {"val_samples", result.val_samples},
                  {"steps", result.steps},
                  {"batch_size", result.batch_size},
                  {"images_per_second", result.images_per_second},
                  {"val_top1", result.val_top1 ? Json(*result.val_top1) : Json()},
                  {"skipped", skipped_json(result.skipped)}};
  std::string text = skipped_text(result.skipped);
  if (result.val_top1)
    text += fmt::format("Best validation top-1: {:.2f}%\n", 100 * *result.val_top1);
  return {dump(json), text + fmt::format("Model: {}\n", printable(result.model))};
}

}  // namespace

void add_train_command(const Command& root) {
  Command command =
      root.subcommand("train", "Train or fine-tune a classifier",
                      "  flatout train photos\n"
                      "  flatout train photos --model resnet50 --pretrained --epochs 5\n"
                      "  flatout train --config runs/photos-resnet18/config.toml");
  const auto options = std::make_shared<TrainOptions>();
  // First, so that every other flag overrides it.
  command.flag("config", "FILE", Command::Value::required,
               "Take settings from a TOML file, such as a run's config.toml",
               [options](const std::string& path) { *options = read_train_config(path); });
  command.argument("DATA", options->data, "Class folders, IDX files, a manifest, shards or a pack",
                   false);
  command("out", options->out, "The run folder (default: a new one under runs/)");

  command.section("Model and recipe");
  command.flag("pretrained", "[MODEL]", Command::Value::optional,
               "Start from published weights, or from those of a file, run or hf: name",
               [options](const std::string& model) {
                 // In `--pretrained DATA`, the word is not ours.
                 const bool is_data = options->data.empty();
                 if (is_data) options->data = model;
                 options->pretrained = is_data || model.empty() ? "yes" : model;
               });
  command.flag("no-pretrained", "", Command::Value::none, "Start from random weights",
               [options](const std::string& /*none*/) { options->pretrained = "no"; });
  for_each_field(*options, command);
  command.section("Augmentation");
  for_each_field(options->augmentation, command);
  command.section("Loading");
  for_each_field(options->loading, command);
  command.section("Device");
  for_each_field(options->compute, command);
  command.on_run([options](Observer& observer) { return report(train(*options, observer)); });
}

}  // namespace flatout::cli
