#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/score_output.h"
#include "flatout/error.h"
#include "flatout/fields.h"
#include "flatout/launch.h"
#include "flatout/text.h"
#include "flatout/train.h"

namespace flatout::cli {
namespace {

bool is_run_folder(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(path / "config.toml", absent) &&
         std::filesystem::exists(path / "metrics.csv", absent);
}

Report report(const TrainResult& result, double seconds) {
  Json classes = Json::array();
  for (const ClassLabel& label : result.classes) classes.push_back(label.name);
  Json stages = Json::array();
  for (const StageResult& stage : result.stages) {
    stages.push_back({{"description", stage.description},
                      {"seconds", stage.seconds},
                      {"val_top1", stage.val_top1 ? Json(*stage.val_top1) : Json()},
                      {"val_map", stage.val_map ? Json(*stage.val_map) : Json()},
                      {"kept", stage.kept}});
  }
  const Json json{{"run_dir", result.run_dir},
                  {"model", result.model.empty() ? Json() : Json(result.model)},
                  {"classes", classes},
                  {"train_samples", result.train_samples},
                  {"val_samples", result.val_samples},
                  {"steps", result.steps},
                  {"batch_size", result.batch_size},
                  {"images_per_second", result.images_per_second},
                  {"val_top1", result.val_top1 ? Json(*result.val_top1) : Json()},
                  {"val_map", label_score_json(result.validation, &MultiLabelScore::map)},
                  {"val_micro_f1", label_score_json(result.validation, &MultiLabelScore::micro_f1)},
                  {"test_top1", top1_json(result.test)},
                  {"seen_in_training", seen_json(result.validation)},
                  {"validation", score_json(result.validation)},
                  {"test", score_json(result.test)},
                  {"cross_validation", score_json(result.cross_validation)},
                  {"stages", stages},
                  {"skipped", skipped_json(result.skipped)},
                  {"ended", result.ended}};
  std::string text = skipped_text(result.skipped);
  const bool is_folded = result.cross_validation && result.validation &&
                         result.validation->images == result.cross_validation->images;
  const auto show = [&](const std::string& part, const Score& score) {
    text += score_text(part + ' ' + headline_name(score), score);
  };
  if (result.validation && !is_folded) {
    const char* part = result.stages.empty() ? "Best validation" : "Validation";
    show(result.validated_on_test ? "Test" : part, *result.validation);
  }
  if (result.cross_validation) show("Cross-validated", *result.cross_validation);
  if (result.test) show("Test", *result.test);
  if (!result.model.empty()) text += fmt::format("Model: {}\n", printable(result.model));
  text += fmt::format("Report: {}\n",
                      printable((std::filesystem::path(result.run_dir) / "report.html").string()));
  if (result.ended == "interrupted" || result.ended == "time-limit") {
    text += fmt::format("To go on: flatout train --resume {}\n", shell_word(result.run_dir));
  } else {
    text += fmt::format("Done in {}. To use the model: flatout predict {} FILE\n",
                        format_duration(seconds), shell_word(result.run_dir));
  }
  return {dump(json), text};
}

}  // namespace

void add_train_flags(Command& command, TrainOptions& options, RunAsData run_as_data) {
  // These two come first, so that every other flag overrides them.
  command.flag("config", "FILE", Command::Value::required,
               "Take settings from a TOML file, such as a run's config.toml",
               [&options](const std::string& path) { options = read_train_config(path); });
  command.flag("resume", "RUN", Command::Value::required,
               "Go on from a run folder's checkpoint, with its settings",
               [&options](const std::string& run) { options = options_to_resume(run); });
  const bool takes_run = run_as_data == RunAsData::its_settings;
  command.optional_argument(
      "DATA",
      std::string("Class folders, IDX files, a label table, shards or a pack") +
          (takes_run ? "; or a run folder, for its settings" : ""),
      [&options, takes_run](const std::string& data) {
        if (takes_run && is_run_folder(data)) {
          options = options_to_resume(data);
        } else {
          options.data = data;
        }
      });
  command.flag("data", "DATA", Command::Value::required, "Other data, in place of that argument",
               [&options](const std::string& data) { options.data = data; });
  command.flag("out", "DIR", Command::Value::required,
               "The run folder (default: a new one under runs/)",
               [&options](const std::string& out) {
                 std::error_code ignored;
                 if (options.resume && !std::filesystem::equivalent(out, options.out, ignored)) {
                   throw InputError(fmt::format(
                       "a resumed run stays in its folder {}; leave out --out", options.out));
                 }
                 options.out = out;
               });

  command.section("Model and data");
  command.flag("pretrained", "[MODEL]", Command::Value::optional,
               "Start from published weights, or from those of a file, run or hf: name",
               [&options](const std::string& model) {
                 // In `--pretrained DATA`, the word is not ours.
                 const bool is_data = options.data.empty();
                 if (is_data) options.data = model;
                 options.pretrained = is_data || model.empty() ? "yes" : model;
               });
  command.flag("no-pretrained", "", Command::Value::none, "Start from random weights",
               [&options](const std::string& /*none*/) { options.pretrained = "no"; });
  for_each_model_field(options, command);
  command.section("Recipe");
  for_each_recipe_field(options, command);
  command.section("Validating and stopping");
  for_each_stopping_field(options, command);
  command.section("Augmentation");
  for_each_field(options.augmentation, command);
  command.section("Loading");
  for_each_field(options.loading, command);
  command.section("Device");
  for_each_field(options.compute, command);
  command.section("Several devices");
  for_each_field(options.distribution, command);
}

void add_train_command(const Command& root) {
  Command command =
      root.subcommand("train", "Train or fine-tune a classifier",
                      "  flatout train photos\n"
                      "  flatout train photos --effort best --time-limit 30m\n"
                      "  flatout train photos --model resnet50 --pretrained --epochs 5\n"
                      "  flatout train --config runs/photos-dinov2/config.toml\n"
                      "  flatout train --resume runs/photos-dinov2");
  const auto options = std::make_shared<TrainOptions>();
  add_train_flags(command, *options, RunAsData::nothing);
  command.section("Options");
  command("trace", options->trace, "Write the run's timeline to this file, for Perfetto");
  command.force(options->force);
  command.main_flags({"resume", "out", "model", "effort", "folds", "val", "img-size", "epochs",
                      "batch-size", "time-limit", "device"});
  command.on_run(
      [options](Observer& observer) {
        const Stopwatch watch;
        const TrainResult result = train(*options, observer);
        return report(result, watch.seconds());
      },
      [options] { return ranks_for_training(*options); });
}

}  // namespace flatout::cli
