#include "models/built_in.h"

#include "models/networks/networks.h"

namespace flatout {
namespace {

using networks::GoogLeNetHead;

// For the networks whose layers do not depend on their input.
template <class Make, class... Choices>
auto maker(Make make, Choices... choices) {
  return [=](const Preprocessing& /*input*/, int classes) { return make(choices..., classes); };
}

Architecture resnet(const std::string& name, std::array<int, 4> blocks, bool bottleneck) {
  return {.name = name,
          .make = maker(networks::resnet, blocks, bottleneck),
          .family = name,
          .pretrained = "hf:timm/" + name + ".a1_in1k",
          .photo_recipe = imagenet_preprocessing()};
}

Architecture from_torchvision(const std::string& name, decltype(Architecture::make) make,
                              int least_size, int short_side = 256) {
  Preprocessing recipe = imagenet_preprocessing();
  recipe.interpolation = Interpolation::bilinear;
  recipe.crop_fraction = 224.0 / short_side;
  return {.name = name,
          .make = std::move(make),
          .least_size = least_size,
          .family = name,
          .pretrained = "torchvision:" + name,
          .photo_recipe = recipe};
}

Architecture googlenet(const std::string& name, GoogLeNetHead head) {
  Architecture network = from_torchvision("googlenet", maker(networks::googlenet, head), 16);
  network.name = name;
  // torchvision's transform_input undoes ImageNet's normalisation, and leaves pixels from -1 to 1.
  network.photo_recipe->mean = network.photo_recipe->deviation = {0.5F, 0.5F, 0.5F};
  return network;
}

}  // namespace

const std::vector<ArchitecturePtr>& built_in_networks() {
  static const std::vector<ArchitecturePtr> kNetworks = [] {
    std::vector<ArchitecturePtr> all;
    for (const Architecture& network : {
             Architecture{
                 .name = "mlp", .make = maker(networks::mlp), .photo_size = 32, .family = "mlp"},
             Architecture{.name = "cnn", .make = networks::cnn, .photo_size = 64, .family = "cnn"},
             resnet("resnet18", {2, 2, 2, 2}, false),
             resnet("resnet34", {3, 4, 6, 3}, false),
             resnet("resnet50", {3, 4, 6, 3}, true),
             from_torchvision("alexnet", maker(networks::alexnet), 64),
             googlenet("googlenet", GoogLeNetHead::plain),
             googlenet("googlenet-aux", GoogLeNetHead::auxiliary),
             googlenet("googlenet-lstm", GoogLeNetHead::lstm),
             from_torchvision("vgg16", maker(networks::vgg16), 32),
             from_torchvision("mobilenet_v2", maker(networks::mobilenet_v2), 1, 232),
         }) {
      all.push_back(std::make_shared<Architecture>(network));
    }
    return all;
  }();
  return kNetworks;
}

ArchitecturePtr find_built_in(std::string_view name) {
  for (const ArchitecturePtr& network : built_in_networks()) {
    if (network->name == name) return network;
  }
  return nullptr;
}

std::string built_in_names() {
  std::string names;
  for (const ArchitecturePtr& network : built_in_networks()) {
    names += (names.empty() ? "" : ", ") + network->name;
  }
  return names;
}

Preprocessing imagenet_preprocessing() {
  return {.crop_fraction = 0.95,
          .mean = {0.485F, 0.456F, 0.406F},
          .deviation = {0.229F, 0.224F, 0.225F}};
}

}  // namespace flatout
