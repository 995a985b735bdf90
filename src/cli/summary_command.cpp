#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/summary.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (std::ptrdiff_t at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string table(const NetworkSummary& summary) {
  std::size_t name_width = 5;
  std::size_t type_width = 4;
  for (const LayerSummary& layer : summary.layers) {
    name_width = std::max(name_width, layer.name.size());
    type_width = std::max(type_width, layer.type.size());
  }
  std::string text;
  const auto add_row = [&](const auto&... cells) {
    const std::vector<std::string> row{cells...};
    text += fmt::format("{:<{}}  {:<{}}  {:>12}  {:>11}  {:>9}  {:>9}  {}", row[0], name_width,
                        row[1], type_width, row[2], row[3], row[4], row[5], row[6]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  const auto sides = [](const auto& shape) { return fmt::format("{}", fmt::join(shape, "x")); };
  add_row("layer", "type", "output", "parameters", "MFLOP", "size", "inputs");
  std::string before = "input";
  add_row(before, "", sides(summary.input_shape), "", "", "", "");
  for (const LayerSummary& layer : summary.layers) {
    add_row(layer.name, layer.type, sides(layer.shape),
            layer.parameters > 0 ? with_commas(layer.parameters) : "",
            layer.flops > 0 ? fmt::format("{:.2f}", layer.flops / 1e6) : "",
            format_bytes(layer.output_bytes),
            layer.inputs == std::vector{before} ? ""
                                                : fmt::format("{}", fmt::join(layer.inputs, ", ")));
    before = layer.name;
  }
  return text + fmt::format(
                    "{}: {} parameters, and {:.3g} GFLOP for an image's forward pass\n"
                    "Memory at batch {}: {} to train with AdamW, {} to predict\n",
                    printable(summary.network), with_commas(summary.parameters),
                    summary.flops / 1e9, summary.batch_size, format_bytes(summary.training_bytes),
                    format_bytes(summary.inference_bytes));
}

Report report(const NetworkSummary& summary) {
  Json layers = Json::array();
  for (const LayerSummary& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"inputs", layer.inputs},
                      {"shape", layer.shape},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops},
                      {"output_bytes", layer.output_bytes}});
  }
  return {dump({{"network", summary.network},
                {"input_shape", summary.input_shape},
                {"layers", layers},
                {"parameters", summary.parameters},
                {"flops", summary.flops},
                {"batch_size", summary.batch_size},
                {"training_bytes", summary.training_bytes},
                {"inference_bytes", summary.inference_bytes}}),
          table(summary)};
}

}  // namespace

void add_summary_command(const Command& root) {
  const Command command =
      root.subcommand("summary", "List a network's layers, shapes, parameters, FLOPs and memory",
                      "  flatout summary googlenet\n"
                      "  flatout summary net.toml --data photos");
  const auto options = std::make_shared<SummaryOptions>();
  command.argument("MODEL", options->model,
                   "A network that `flatout models` lists, a network file, or a model");
  command("data", options->data, "Take the classes and the input from this data, as train does");
  command("img-size", options->img_size, "Input size: 224 or 224x320");
  command("num-classes", options->num_classes, "Default: 1,000, or 10 for mlp and cnn");
  command("batch-size", options->batch_size, "The batch that memory is planned for");
  command.on_run([options](Observer& observer) { return report(summarize(*options, observer)); });
}

}  // namespace flatout::cli
