#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/prediction_stream.h"
#include "cli/score_output.h"
#include "flatout/error.h"
#include "flatout/fields.h"
#include "flatout/inference.h"
#include "flatout/sorted_folders.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

struct Request {
  InferenceOptions options;
  std::string data;
  std::vector<std::string> paths;
  int top = 5;
  std::optional<std::string> csv;
  std::optional<std::string> sort;
  bool link = false;
  std::string out;
  bool force = false;
};

constexpr std::size_t kMostRows = 20;

std::string class_table(std::vector<ClassScore> scores) {
  std::string text;
  if (scores.size() > kMostRows) {
    std::stable_sort(scores.begin(), scores.end(),
                     [](const ClassScore& a, const ClassScore& b) { return a.top1 < b.top1; });
    text =
        fmt::format("The weakest {} of {} classes (--json has all):\n", kMostRows, scores.size());
    scores.resize(kMostRows);
  }
  text += "  top-1  images  class\n";
  for (const ClassScore& score : scores) {
    text += fmt::format("{:6.1f}% {:7}  {}\n", 100 * score.top1, score.samples,
                        printable(score.label.name));
  }
  return text;
}

std::string label_table(std::vector<LabelScore> scores) {
  std::string text;
  if (scores.size() > kMostRows) {
    std::ranges::stable_sort(
        scores, {}, [](const LabelScore& score) { return score.average_precision.value_or(2); });
    text = fmt::format("The weakest {} of {} labels (--json has all):\n", kMostRows, scores.size());
    scores.resize(kMostRows);
  }
  text += "     AP  precision  recall     F1  images  label\n";
  for (const LabelScore& score : scores) {
    text +=
        fmt::format("{:>7}{:11.3f}{:8.3f}{:7.3f}{:8}  {}\n",
                    score.average_precision ? fmt::format("{:.3f}", *score.average_precision) : "-",
                    score.precision, score.recall, score.f1, score.samples, printable(score.name));
  }
  return text;
}

Report report_of_labels(const Evaluation& result) {
  const std::vector<LabelScore>& labels = result.score.multi_label->labels;
  Json per_class = Json::array();
  for (const LabelScore& score : labels) {
    per_class.push_back(
        {{"class", score.name},
         {"index", &score - labels.data()},
         {"samples", score.samples},
         {"average_precision", score.average_precision ? Json(*score.average_precision) : Json()},
         {"precision", score.precision},
         {"recall", score.recall},
         {"f1", score.f1}});
  }
  Json json = score_json(result.score);
  json.update({{"per_class", per_class},
               {"images_per_second", result.images_per_second},
               {"skipped", skipped_json(result.skipped)}});
  return {dump(json), label_table(labels) + skipped_text(result.skipped) +
                          fmt::format("Scored at {:.1f} img/s\n", result.images_per_second) +
                          score_text("mAP", result.score)};
}

Report report(const Evaluation& result) {
  if (result.score.multi_label) return report_of_labels(result);
  Json per_class = Json::array();
  for (const ClassScore& score : result.per_class) {
    per_class.push_back({{"class", score.label.name},
                         {"id", score.label.id},
                         {"index", score.index},
                         {"samples", score.samples},
                         {"top1", score.top1}});
  }
  Json json = score_json(result.score);
  json.update({{"top5", result.top5},
               {"per_class", per_class},
               {"images_per_second", result.images_per_second},
               {"skipped", skipped_json(result.skipped)}});
  return {dump(json), class_table(result.per_class) + skipped_text(result.skipped) +
                          fmt::format("Top-5 {:.1f}%, at {:.1f} img/s\n", 100 * result.top5,
                                      result.images_per_second) +
                          score_text("Top-1", result.score)};
}

Report run_predict(const Request& request, bool json, Console& console) {
  const InferenceOptions& options = request.options;
  std::optional<PredictionsCsv> csv;
  if (request.csv) csv.emplace(*request.csv, options, request.paths, request.force);
  if (request.link && !request.sort)
    throw InputError("--link says how --sort fills its folders; add --sort DIR");
  if (request.sort && options.every)
    throw InputError("--sort needs one answer for each file; leave out --every");
  PredictionStream stream(console, json, std::move(csv));
  try {
    Predictor predictor(options, console);
    std::optional<SortedFolders> folders;
    if (request.sort)
      folders.emplace(*request.sort,
                      request.link ? SortedFolders::Way::link : SortedFolders::Way::copy,
                      request.paths, predictor.classes());
    stream.finish(predictor.predict_each(request.paths, request.top, [&](const Prediction& one) {
      if (folders) folders->add(one);
      stream.add(one);
    }));
  } catch (const std::exception& error) {
    stream.abandon(error.what());
    throw;
  }
  if (request.csv) console.note("Wrote " + *request.csv);
  if (request.sort) console.note("Sorted the images into " + *request.sort);
  return {};
}

void add_embed(const Command& root) {
  const Command command =
      root.subcommand("embed", "Write the features of images",
                      "  flatout embed hf:facebook/dinov2-small photos --out features.npy");
  const auto request = std::make_shared<Request>(Request{.out = "features.npy"});
  add_model_flags(command, request->options);
  command.arguments("PATH", request->paths, "Image files or videos, or folders of them");
  command("out", request->out, "The .npy or .safetensors file to write");
  command.force(request->force);
  command.unlist({"classes"});
  command.main_flags({"img-size", "batch-size", "device", "out"});
  command.on_run([request](Observer& observer) {
    const Embeddings found =
        embed(request->options, request->paths, {request->out, request->force}, observer);
    return Report{dump({{"out", request->out},
                        {"samples", found.paths.size()},
                        {"features", found.width},
                        {"skipped", skipped_json(found.skipped)}}),
                  skipped_text(found.skipped) + fmt::format("Wrote {}: {} features of {} images\n",
                                                            printable(request->out), found.width,
                                                            found.paths.size())};
  });
}

}  // namespace

void add_model_flags(Command command, InferenceOptions& options, Labels labels) {
  command.argument(
      "MODEL", options.model,
      "A model file, a run folder, an ONNX file, or a hub name such as hf:timm/resnet50.a1_in1k");
  for_each_input_field(options, command);
  command.section("Loading");
  for_each_field(options.loading, command);
  command.section("Device");
  for_each_field(options.compute, command);
  // Each image is read once.
  command.unlist({"cache", "cache-form", "gpu-cache", "gpu-decode"});
  if (labels == Labels::unused)
    command.unlist({"label-column", "label-pattern", "group-column", "multi-label"});
}

void add_inference_commands(const Command& root) {
  const Command eval = root.subcommand("eval", "Score a model on labelled images",
                                       "  flatout eval runs/photos-dinov2 test-photos");
  const auto scoring = std::make_shared<Request>();
  add_model_flags(eval, scoring->options, Labels::read);
  eval.argument("DATA", scoring->data, "Labelled images; its validation part, if it has one");
  eval("score-seen", scoring->options.score_seen,
       "Also score images that the model was trained on");
  eval("html", scoring->out, "Also write a page of the scores and the worst mistakes");
  eval.force(scoring->force);
  eval.main_flags({"batch-size", "label-column", "device", "score-seen", "html"});
  eval.on_run([scoring](Observer& observer) {
    return report(
        evaluate(scoring->options, scoring->data, observer, {scoring->out, scoring->force}));
  });

  const Command classify = root.subcommand("predict", "Classify images or videos",
                                           "  flatout predict hf:timm/resnet50.a1_in1k cat.jpg");
  const auto request = std::make_shared<Request>();
  add_model_flags(classify, request->options);
  classify.arguments("PATH", request->paths, "Image files or videos, or folders of them");
  classify("top", request->top, "How many classes to show for each image");
  classify("every", request->options.every,
           "Give a time line of each video, with an answer for every so many seconds");
  classify.flag("csv", "FILE", Command::Value::required,
                "Also write the predictions to FILE, a row for each image",
                [request](const std::string& file) { request->csv = file; });
  classify.flag("sort", "DIR", Command::Value::required,
                "Copy each image into DIR, in a folder for its class",
                [request](const std::string& folder) { request->sort = folder; });
  classify("link", request->link, "With --sort, make symbolic links in place of copies");
  classify.force(request->force);
  classify.main_flags({"batch-size", "device", "top", "every", "csv", "sort", "link"});
  classify.on_run([request, classify](Console& console) {
    return run_predict(*request, classify.wants_json(), console);
  });
  add_embed(root);
}

}  // namespace flatout::cli
