#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/summary.h"

namespace flatout::cli {
namespace {

std::string licence_in_words(const BuiltInNetwork& network) {
  return network.licence.empty() && !network.weights.empty() ? "none stated" : network.licence;
}

std::string table(const std::vector<BuiltInNetwork>& networks) {
  std::size_t name_width = 0;
  for (const BuiltInNetwork& network : networks)
    name_width = std::max(name_width, network.name.size());
  std::string text;
  const auto add_row = [&](const std::vector<std::string>& row) {
    text += fmt::format("{:<{}}  {:>10}  {:>7}  {:>7}  {:<11}  {}", row[0], name_width, row[1],
                        row[2], row[3], row[4], row[5]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  add_row({"--model", "parameters", "input", "GFLOP", "licence", "weights of --pretrained"});
  for (const BuiltInNetwork& network : networks) {
    add_row({network.name, fmt::format("{:.1f} M", static_cast<double>(network.parameters) / 1e6),
             fmt::format("{}x{}", network.input_shape[0], network.input_shape[1]),
             fmt::format("{:.3f}", network.flops / 1e9), licence_in_words(network),
             network.weights});
  }
  return text +
         "The figures are for one image's forward pass and 1,000 classes (10 for mlp and cnn).\n"
         "The licence is that of the weights. torchvision states none for its own, so check\n"
         "whether the terms of their training data, ImageNet, allow your use.\n";
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Report report(const std::vector<BuiltInNetwork>& networks) {
  Json list = Json::array();
  for (const BuiltInNetwork& network : networks) {
    list.push_back({{"name", network.name},
                    {"weights", text_or_null(network.weights)},
                    {"licence", text_or_null(network.licence)},
                    {"input_shape", network.input_shape},
                    {"parameters", network.parameters},
                    {"flops", network.flops}});
  }
  return {dump({{"networks", list}}), table(networks)};
}

}  // namespace

void add_models_command(const Command& root) {
  root.subcommand("models", "List the built-in networks, with their published weights")
      .on_run([](Observer& /*observer*/) { return report(list_networks()); });
}

}  // namespace flatout::cli
