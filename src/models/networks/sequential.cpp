// The networks that torchvision writes as two numbered lists, `features` and `classifier`.

#include <fmt/core.h>

#include "models/networks/networks.h"

namespace flatout::networks {
namespace {

using Kinds = std::vector<LayerKind>;

Network numbered(const Kinds& features, int pooled_size, const Kinds& classifier, int classes) {
  Network network;
  for (const LayerKind& kind : features) {
    network.push_back({fmt::format("features.{}", network.size()), kind});
  }
  network.push_back({"avgpool", AdaptiveAveragePoolLayer{pooled_size}});
  int number = 0;
  for (const LayerKind& kind : classifier) {
    network.push_back({fmt::format("classifier.{}", number++), kind});
  }
  network.push_back(scores(fmt::format("classifier.{}", number), classes));
  return network;
}

}  // namespace

Network alexnet(int classes) {
  const auto conv = [](int filters, Window window) { return ConvLayer{filters, window, true}; };
  const MaxPoolLayer pool{{3, 2, 0}};
  const ReluLayer relu;
  const LinearLayer hidden{4096};
  return numbered({conv(64, {11, 4, 2}), relu, pool, conv(192, same_size(5)), relu, pool,
                   conv(384, same_size(3)), relu, conv(256, same_size(3)), relu,
                   conv(256, same_size(3)), relu, pool},
                  6, {DropoutLayer(), hidden, relu, DropoutLayer(), hidden, relu}, classes);
}

Network vgg16(int classes) {
  const ReluLayer relu;
  Kinds features;
  for (const auto& [filters, convs] : {std::pair{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (int conv = 0; conv < convs; ++conv) {
      features.insert(features.end(), {ConvLayer{filters, same_size(3), true}, relu});
    }
    features.emplace_back(MaxPoolLayer{{2, 2, 0}});
  }
  const LinearLayer hidden{4096};
  return numbered(features, 7, {hidden, relu, DropoutLayer(), hidden, relu, DropoutLayer()},
                  classes);
}

}  // namespace flatout::networks
