#include <fmt/core.h>
#include <array>

#include "models/families/families.h"

namespace flatout::families {
namespace {

void add_unit(Network& network, const std::string& name, const ConvLayer& conv) {
  network.push_back({name + ".0", conv});
  network.push_back({name + ".1", BatchNormLayer()});
  network.push_back({name + ".2", ReluLayer{Clamp::relu6}});
}

void add_inverted_residual(Network& network, const std::string& name, int channels, int expansion,
                           int filters, int stride) {
  const std::string shortcut = network.back().name;
  int number = 0;
  const auto next_name = [&] { return fmt::format("{}.conv.{}", name, number++); };
  const int wide = channels * expansion;
  const std::size_t first = network.size();
  if (expansion > 1) add_unit(network, next_name(), {wide, same_size(1)});
  add_unit(network, next_name(), {wide, same_size(3, stride), false, wide});
  network.push_back({next_name(), ConvLayer{filters, same_size(1)}});
  network.push_back({next_name(), BatchNormLayer()});
  network[first].starts_block = true;
  if (stride == 1 && channels == filters) {
    network.push_back({name + ".add", AddLayer(), {network.back().name, shortcut}});
  }
}

struct ResidualStage {
  int expansion;
  int filters;
  int blocks;
  int stride;
};

Network mobilenet_v2_layers(int classes) {
  constexpr std::array<ResidualStage, 7> kStages{{{1, 16, 1, 1},
                                                  {6, 24, 2, 2},
                                                  {6, 32, 3, 2},
                                                  {6, 64, 4, 2},
                                                  {6, 96, 3, 1},
                                                  {6, 160, 3, 2},
                                                  {6, 320, 1, 1}}};
  Network network;
  int number = 0;
  const auto next_name = [&] { return fmt::format("features.{}", number++); };
  int channels = 32;
  add_unit(network, next_name(), {channels, same_size(3, 2)});
  for (const ResidualStage& stage : kStages) {
    for (int block = 0; block < stage.blocks; ++block) {
      add_inverted_residual(network, next_name(), channels, stage.expansion, stage.filters,
                            block == 0 ? stage.stride : 1);
      channels = stage.filters;
    }
  }
  add_unit(network, next_name(), {1280, same_size(1)});
  network.push_back({"avgpool", GlobalAveragePoolLayer()});
  network.back().starts_block = true;
  network.push_back({"classifier.0", DropoutLayer{0.2F}});
  network.push_back(class_scores("classifier.1", classes));
  return network;
}

}  // namespace

Family mobilenet_v2() {
  Architecture network = torchvision_preset("mobilenet_v2", "mobilenet_v2-7ebf99e0.pth",
                                            for_any_input(mobilenet_v2_layers), 1, 232);
  // `transplant` gives these torchvision's names.
  network.pretrained = "hf:timm/mobilenetv2_100.ra_in1k";
  network.licence = "Apache 2.0";
  return {.presets = {network}};
}

}  // namespace flatout::families
