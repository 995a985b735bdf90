#include "models/built_in.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace flatout {
namespace {

Window same_size(int size, int stride = 1) { return {size, stride, size / 2}; }

void add_hidden_layer(Network& network, const std::string& name, int units) {
  network.push_back({name, LinearLayer{units}});
  network.push_back({name + ".relu", ReluLayer()});
}

Network mlp(const Preprocessing& /*input*/, int classes) {
  Network network;
  add_hidden_layer(network, "fc1", 512);
  add_hidden_layer(network, "fc2", 256);
  add_hidden_layer(network, "fc3", 128);
  network.push_back({"fc", LinearLayer{classes}});
  return network;
}

// Two stages, and more for larger images, until the feature map is 8 pixels a side at most.
Network cnn(const Preprocessing& input, int classes) {
  Network network;
  int height = input.height;
  int width = input.width;
  int filters = 16;
  for (int stage = 1; stage <= 2 || std::max(height, width) > 8; ++stage) {
    network.push_back({fmt::format("conv{}", stage), ConvLayer{filters, same_size(3)}});
    network.push_back({fmt::format("bn{}", stage), BatchNormLayer()});
    network.push_back({fmt::format("relu{}", stage), ReluLayer()});
    // A side of one pixel cannot be halved without padding.
    const int padding = std::min(height, width) < 2 ? 1 : 0;
    const Window pool{2 + padding, 2, padding};
    network.push_back({fmt::format("pool{}", stage), MaxPoolLayer{pool}});
    height = (height + padding) / 2;
    width = (width + padding) / 2;
    filters = std::min(2 * filters, 256);
  }
  add_hidden_layer(network, "fc1", 128);
  network.push_back({"fc", LinearLayer{classes}});
  return network;
}

void add_residual_block(Network& network, const std::string& name,
                        const std::vector<ConvLayer>& convs, bool projects, int stride) {
  std::string shortcut = network.back().name;
  for (std::size_t number = 1; number <= convs.size(); ++number) {
    const bool last = number == convs.size();
    network.push_back({fmt::format("{}.conv{}", name, number), convs[number - 1]});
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
Network resnet(std::array<int, 4> blocks, bool bottleneck, int classes) {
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
  network.push_back({"fc", LinearLayer{classes}});
  return network;
}

Network resnet18(const Preprocessing& /*input*/, int classes) {
  return resnet({2, 2, 2, 2}, false, classes);
}

Network resnet34(const Preprocessing& /*input*/, int classes) {
  return resnet({3, 4, 6, 3}, false, classes);
}

Network resnet50(const Preprocessing& /*input*/, int classes) {
  return resnet({3, 4, 6, 3}, true, classes);
}

}  // namespace

// Model files name these networks, so their layers must never change.
const std::vector<BuiltIn>& built_in_networks() {
  static const std::vector<BuiltIn> kNetworks{
      {"mlp", false, 32, "", mlp},
      {"cnn", false, 64, "", cnn},
      {"resnet18", true, 224, "hf:timm/resnet18.a1_in1k", resnet18},
      {"resnet34", true, 224, "hf:timm/resnet34.a1_in1k", resnet34},
      {"resnet50", true, 224, "hf:timm/resnet50.a1_in1k", resnet50},
  };
  return kNetworks;
}

const BuiltIn* find_built_in(std::string_view name) {
  for (const BuiltIn& network : built_in_networks()) {
    if (network.name == name) return &network;
  }
  return nullptr;
}

std::string built_in_names() {
  std::string names;
  for (const BuiltIn& network : built_in_networks()) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", network.name);
  }
  return names;
}

}  // namespace flatout
