#include "models/families/families.h"

namespace flatout::families {
namespace {

Network vgg_layers(int classes) {
  const ReluLayer relu;
  std::vector<LayerKind> features;
  for (const auto& [filters, convs] : {std::pair{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (int conv = 0; conv < convs; ++conv) {
      features.insert(features.end(), {ConvLayer{filters, same_size(3), true}, relu});
    }
    features.emplace_back(MaxPoolLayer{{2, 2, 0}});
  }
  const LinearLayer hidden{4096};
  return features_and_classifier(
      features, 7, {hidden, relu, DropoutLayer(), hidden, relu, DropoutLayer()}, classes);
}

}  // namespace

Family vgg() {
  return {.presets = {
              torchvision_preset("vgg16", "vgg16-397923af.pth", for_any_input(vgg_layers), 32)}};
}

}  // namespace flatout::families
