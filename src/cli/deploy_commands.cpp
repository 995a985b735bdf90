#include <fmt/ranges.h>

#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/score_output.h"
#include "flatout/deploy.h"
#include "flatout/fields.h"
#include "flatout/score.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

constexpr const char* kModelHelp = "A model file, a run folder, an ONNX file or a hub name";

Json json_of(const ModelFigures& figures) {
  return {{"top1", figures.top1 ? Json(*figures.top1) : Json()},
          {"bytes", figures.bytes},
          {"images_per_second", figures.images_per_second},
          {"score", score_json(figures.score)}};
}

std::string row_of(const std::string& name, const ModelFigures& figures) {
  return fmt::format("{:<8}{:>10}{:>11}{:>10.1f}\n", name,
                     figures.score ? headline_text(*figures.score) : "no labels",
                     format_bytes(figures.bytes), figures.images_per_second);
}

Report report(const QuantizeOptions& options, const QuantizeResult& result) {
  std::string text =
      fmt::format("{:<8}{:>10}{:>11}{:>10}\n", "",
                  headline_name(result.after.score.value_or(Score())), "size", "img/s") +
      row_of("before", result.before) + row_of(fmt::format("int{}", options.bits), result.after) +
      fmt::format("The same class for {:.1f}% of {} images\n", 100 * result.agreement,
                  result.samples);
  if (result.before.score && result.after.score) {
    text += "Before: " + printable(score_in_words(*result.before.score)) + '\n' +
            score_text("After", *result.after.score);
  }
  if (!result.spared_layers.empty()) {
    text +=
        fmt::format("Sensitive layers, kept in {}: {}\n", options.bits == 8 ? "float" : "8 bits",
                    fmt::join(result.spared_layers, ", "));
  }
  return {dump({{"model", options.out},
                {"bits", options.bits},
                {"before", json_of(result.before)},
                {"after", json_of(result.after)},
                {"samples", result.samples},
                {"seen_in_training", seen_json(result.after.score)},
                {"agreement", result.agreement},
                {"spared_layers", result.spared_layers},
                {"skipped", skipped_json(result.skipped)}}),
          text + skipped_text(result.skipped) + "Wrote " + printable(options.out) + '\n'};
}

void add_quantize(const Command& root) {
  Command command =
      root.subcommand("quantize", "Make a model smaller and faster, with 8 or 4 bits",
                      "  flatout quantize runs/photos-dinov2 photos --out small.safetensors");
  const auto options = std::make_shared<QuantizeOptions>();
  command.argument("MODEL", options->model, kModelHelp);
  command.argument("DATA", options->data, "Images like those it will meet; they need no labels");
  command("out", options->out, "The model file to write");
  command.force(options->force);
  command("bits", options->bits, "8 for speed and size, or 4 for size alone");
  command("val", options->val, "Labelled images to score (default: others of DATA)");
  command("score-seen", options->score_seen, "Also score images that the model was trained on");
  command("calibration-images", options->calibration_images, "How many of DATA to calibrate on");
  for_each_field(options->preprocessing, command);
  for_each_field(options->reading, command);
  command.section("Device");
  for_each_field(options->compute, command);
  command.main_flags({"out", "bits", "val", "calibration-images", "device"});
  command.on_run(
      [options](Observer& observer) { return report(*options, quantize(*options, observer)); });
}

void add_export(const Command& root) {
  const Command command = root.subcommand("export", "Write a model as ONNX",
                                          "  flatout export runs/photos-dinov2 --out photos.onnx");
  const auto model = std::make_shared<std::string>();
  const auto out = std::make_shared<std::string>();
  command.argument("MODEL", *model, kModelHelp);
  command("out", *out, "The ONNX file to write (default: the model's name, in this folder)");
  const auto options = std::make_shared<ExportOptions>();
  command("preprocess", options->preprocess,
          "Resize and normalise inside the graph, which then takes uint8 images of any size");
  command("symmetric", options->symmetric,
          "Write an int8 model with signed bytes and zero points of 0, as TensorRT takes it");
  command.force(options->force);
  for_each_field(options->preprocessing, command);
  command.on_run([model, out, options](Observer& observer) {
    if (out->empty()) *out = default_onnx_name(*model);
    const std::int64_t bytes = export_onnx(*model, *out, observer, *options);
    return Report{dump({{"model", *out}, {"bytes", bytes}}),
                  fmt::format("Wrote {}, {}\n", printable(*out), format_bytes(bytes))};
  });
}

}  // namespace

void add_deploy_commands(const Command& root) {
  add_quantize(root);
  add_export(root);
}

}  // namespace flatout::cli
