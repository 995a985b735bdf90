#include <array>

#include "models/families/families.h"

namespace flatout::families {
namespace {

enum class Head { plain, auxiliary, lstm };

// Returns the name of its last layer.
std::string add_unit(Network& network, const std::string& name, int filters, Window window,
                     std::vector<std::string> inputs = {}) {
  network.push_back({name + ".conv", ConvLayer{filters, window}, std::move(inputs)});
  network.push_back({name + ".bn", BatchNormLayer{.epsilon = 1e-3F}});
  network.push_back({name + ".relu", ReluLayer()});
  return network.back().name;
}

MaxPoolLayer pool(int size, int stride, int padding = 0) { return {{size, stride, padding, true}}; }

// `filters` are those of its six convolutions, in order. The paper's 5x5 is 3x3 in torchvision.
void add_inception(Network& network, const std::string& name, std::array<int, 6> filters) {
  const std::string x = network.back().name;
  std::vector branches{add_unit(network, name + ".branch1", filters[0], same_size(1))};
  add_unit(network, name + ".branch2.0", filters[1], same_size(1), {x});
  branches.push_back(add_unit(network, name + ".branch2.1", filters[2], same_size(3)));
  add_unit(network, name + ".branch3.0", filters[3], same_size(1), {x});
  branches.push_back(add_unit(network, name + ".branch3.1", filters[4], same_size(3)));
  network.push_back({name + ".branch4.0", pool(3, 1, 1), {x}});
  branches.push_back(add_unit(network, name + ".branch4.1", filters[5], same_size(1)));
  network.push_back({name, ConcatLayer(), branches});
}

void add_auxiliary_head(Network& network, const std::string& name, const std::string& input,
                        int classes) {
  const std::size_t first = network.size();
  network.push_back({name + ".pool", AdaptiveAveragePoolLayer{4}, {input}});
  add_unit(network, name + ".conv", 128, same_size(1));
  network.push_back({name + ".fc1", LinearLayer{1024}});
  network.push_back({name + ".relu", ReluLayer()});
  network.push_back({name + ".dropout", DropoutLayer{0.7F}});
  network.push_back(class_scores(name + ".fc2", classes));
  network.push_back({name + ".loss", AuxiliaryLossLayer()});
  for (std::size_t index = first; index < network.size(); ++index) network[index].added = true;
}

Network googlenet_layers(Head head, int classes) {
  Network network;
  add_unit(network, "conv1", 64, same_size(7, 2));
  network.push_back({"maxpool1", pool(3, 2)});
  add_unit(network, "conv2", 64, same_size(1));
  add_unit(network, "conv3", 192, same_size(3));
  network.push_back({"maxpool2", pool(3, 2)});
  add_inception(network, "inception3a", {64, 96, 128, 16, 32, 32});
  add_inception(network, "inception3b", {128, 128, 192, 32, 96, 64});
  network.push_back({"maxpool3", pool(3, 2)});
  add_inception(network, "inception4a", {192, 96, 208, 16, 48, 64});
  add_inception(network, "inception4b", {160, 112, 224, 24, 64, 64});
  add_inception(network, "inception4c", {128, 128, 256, 24, 64, 64});
  add_inception(network, "inception4d", {112, 144, 288, 32, 64, 64});
  add_inception(network, "inception4e", {256, 160, 320, 32, 128, 128});
  network.push_back({"maxpool4", pool(2, 2)});
  add_inception(network, "inception5a", {256, 160, 320, 32, 128, 128});
  add_inception(network, "inception5b", {384, 192, 384, 48, 128, 128});

  if (head == Head::auxiliary) {
    add_auxiliary_head(network, "aux1", "inception4a", classes);
    add_auxiliary_head(network, "aux2", "inception4d", classes);
  }
  if (head == Head::lstm) {
    network.push_back({"dropout", DropoutLayer{0.2F}});
    network.push_back({.name = "lstm", .kind = LstmLayer{350}, .added = true});
  } else {
    network.push_back({"avgpool", GlobalAveragePoolLayer(), {"inception5b"}});
    network.push_back({"dropout", DropoutLayer{0.2F}});
  }
  network.push_back(class_scores("fc", classes));
  return network;
}

Architecture preset(const std::string& name, Head head) {
  // With clips, the LSTM runs over the frames and not over the positions in one.
  const auto make = [head](const Preprocessing& input, int classes, const Variant& /*variant*/) {
    return googlenet_layers(input.frames > 1 ? Head::plain : head, classes);
  };
  Architecture network = torchvision_preset("googlenet", "googlenet-1378be20.pth", make, 16);
  network.name = name;
  if (head == Head::lstm) network.time_head = TimeHead::lstm;
  // torchvision's transform_input undoes ImageNet's normalisation, and leaves pixels from -1 to 1.
  network.photo_preprocessing->mean = network.photo_preprocessing->deviation = {0.5F, 0.5F, 0.5F};
  return network;
}

}  // namespace

Family googlenet() {
  return {.presets = {preset("googlenet", Head::plain), preset("googlenet-aux", Head::auxiliary),
                      preset("googlenet-lstm", Head::lstm)}};
}

}  // namespace flatout::families
