#include <fmt/core.h>
#include <array>

#include "models/families/families.h"

namespace flatout::families {
namespace {

void add_residual_block(Network& network, const std::string& name,
                        const std::vector<ConvLayer>& convs, bool projects, int stride) {
  std::string shortcut = network.back().name;
  for (std::size_t number = 1; number <= convs.size(); ++number) {
    const bool last = number == convs.size();
    network.push_back({fmt::format("{}.conv{}", name, number), convs[number - 1]});
    network.back().starts_block = number == 1;
    // Starting each block as the identity lets deep networks take a high learning rate.
    network.push_back({fmt::format("{}.bn{}", name, number),
                       BatchNormLayer{.initial_scale = last ? 0.0F : 1.0F}});
    if (!last) network.push_back({fmt::format("{}.relu{}", name, number), ReluLayer()});
  }
  const std::string branch = network.back().name;
  if (projects) {
    network.push_back({name + ".downsample.0",
                       ConvLayer{convs.back().filters, same_size(1, stride)},
                       {shortcut}});
    network.push_back({name + ".downsample.1", BatchNormLayer()});
    shortcut = network.back().name;
  }
  network.push_back({name + ".add", AddLayer(), {branch, shortcut}});
  network.push_back({name + ".relu", ReluLayer()});
}

// torchvision's ResNet v1.5, in which a bottleneck strides in its 3x3 layer.
Network resnet_layers(std::array<int, 4> blocks, bool bottleneck, int classes) {
  int channels = 64;
  Network network{{"conv1", ConvLayer{channels, same_size(7, 2)}},
                  {"bn1", BatchNormLayer()},
                  {"relu", ReluLayer()},
                  {"maxpool", MaxPoolLayer{same_size(3, 2)}}};
  for (int stage = 0, width = 64; stage < 4; ++stage, width *= 2) {
    for (int block = 0; block < blocks[stage]; ++block) {
      const int stride = stage > 0 && block == 0 ? 2 : 1;
      std::vector<ConvLayer> convs{{width, same_size(3, stride)}, {width, same_size(3)}};
      if (bottleneck) convs = {{width, same_size(1)}, convs[0], {4 * width, same_size(1)}};
      add_residual_block(network, fmt::format("layer{}.{}", stage + 1, block), convs,
                         stride != 1 || convs.back().filters != channels, stride);
      channels = convs.back().filters;
    }
  }
  network.push_back({"avgpool", GlobalAveragePoolLayer()});
  network.back().starts_block = true;
  network.push_back(class_scores("fc", classes));
  return network;
}

Architecture preset(const std::string& name, std::array<int, 4> blocks, bool bottleneck) {
  return timm_preset(name, "a1_in1k", for_any_input(resnet_layers, blocks, bottleneck), 0.95);
}

std::string resnet_timm_arguments(const std::string& name) {
  return fmt::format(R"({{
    "output_stride": [32], "act_layer": ["relu"], "norm_layer": ["batchnorm", "batchnorm2d"],
    "cardinality": [1], "base_width": [64], "stem_width": [64], "stem_type": [""],
    "replace_stem_pool": [false], "block_reduce_first": [1], "down_kernel_size": [1],
    "avg_down": [false], "channels": [[64, 128, 256, 512]], "block_args": [{{}}], "layers": [[{}]]}})",
                     name == "resnet18" ? "2, 2, 2, 2" : "3, 4, 6, 3");
}

}  // namespace

Family resnet() {
  return {
      .presets = {preset("resnet18", {2, 2, 2, 2}, false), preset("resnet34", {3, 4, 6, 3}, false),
                  preset("resnet50", {3, 4, 6, 3}, true)},
      .timm_arguments = resnet_timm_arguments};
}

}  // namespace flatout::families
