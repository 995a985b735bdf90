#include "models/family.h"

#include <fmt/core.h>

namespace flatout::inline models {

Network features_and_classifier(const std::vector<LayerKind>& features, int pooled_size,
                                const std::vector<LayerKind>& classifier, int classes) {
  Network network;
  for (const LayerKind& kind : features) {
    network.push_back({fmt::format("features.{}", network.size()), kind});
  }
  network.push_back({"avgpool", AdaptiveAveragePoolLayer{pooled_size}});
  int number = 0;
  for (const LayerKind& kind : classifier) {
    network.push_back({fmt::format("classifier.{}", number++), kind});
  }
  network.push_back(class_scores(fmt::format("classifier.{}", number), classes));
  return network;
}

void add_hidden_layer(Network& network, const std::string& name, int units) {
  network.push_back({name, LinearLayer{units}});
  network.push_back({name + ".relu", ReluLayer()});
}

Architecture torchvision_preset(const std::string& name, const std::string& file,
                                decltype(Architecture::make) make, int least_size, int short_side) {
  Preprocessing preprocessing = imagenet_preprocessing();
  preprocessing.interpolation = Interpolation::bilinear;
  preprocessing.crop_fraction = 224.0 / short_side;
  return {.name = name,
          .make = std::move(make),
          .least_size = least_size,
          .backbone = name,
          .pretrained = "torchvision:" + name,
          .torchvision_file = file,
          .photo_preprocessing = preprocessing};
}

Architecture timm_preset(const std::string& name, const std::string& tag,
                         decltype(Architecture::make) make, double crop_fraction, int size) {
  Preprocessing preprocessing = imagenet_preprocessing();
  preprocessing.height = preprocessing.width = size;
  preprocessing.crop_fraction = crop_fraction;
  return {.name = name,
          .make = std::move(make),
          .photo_size = size,
          .backbone = name,
          .pretrained = "hf:timm/" + name + '.' + tag,
          .licence = "Apache 2.0",
          .photo_preprocessing = preprocessing};
}

void add_shortcut(Network& network, const std::string& block, const std::string& number,
                  const std::string& shortcut, double depth) {
  network.push_back(
      {block + ".drop_path" + number, DropPathLayer{.share = static_cast<float>(depth)}});
  network.push_back({block + ".add" + number, AddLayer(), {network.back().name, shortcut}});
}

Preprocessing imagenet_preprocessing() {
  return {.crop_fraction = 0.95,
          .mean = {0.485F, 0.456F, 0.406F},
          .deviation = {0.229F, 0.224F, 0.225F}};
}

}  // namespace flatout::inline models
