#include <fmt/core.h>
#include <algorithm>

#include "models/families/families.h"

namespace flatout::families {
namespace {

// Two stages, and more for larger images, until the feature map is 8 pixels a side at most.
Network layers(const Preprocessing& input, int classes, const Variant& /*variant*/) {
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
  network.push_back(class_scores("fc", classes));
  return network;
}

}  // namespace

Family cnn() { return {{{.name = "cnn", .make = layers, .photo_size = 64, .backbone = "cnn"}}}; }

}  // namespace flatout::families
