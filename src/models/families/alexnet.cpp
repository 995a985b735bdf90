#include "models/families/families.h"

namespace flatout::families {
namespace {

Network alexnet_layers(int classes) {
  const auto conv = [](int filters, Window window) { return ConvLayer{filters, window, true}; };
  const MaxPoolLayer pool{{3, 2, 0}};
  const ReluLayer relu;
  const LinearLayer hidden{4096};
  return features_and_classifier({conv(64, {11, 4, 2}), relu, pool, conv(192, same_size(5)), relu,
                                  pool, conv(384, same_size(3)), relu, conv(256, same_size(3)),
                                  relu, conv(256, same_size(3)), relu, pool},
                                 6, {DropoutLayer(), hidden, relu, DropoutLayer(), hidden, relu},
                                 classes);
}

}  // namespace

Family alexnet() {
  return {.presets = {torchvision_preset("alexnet", "alexnet-owt-7be5be79.pth",
                                         for_any_input(alexnet_layers), 64)}};
}

}  // namespace flatout::families
