#include <fmt/core.h>
#include <algorithm>

#include "models/families/families.h"

namespace flatout::families {
namespace {

constexpr int kHiddenUnits = 128;

// Two stages, and more for larger images, until the feature map is 8 pixels a side at most.
Network stages(const Preprocessing& input) {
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
  return network;
}

Network plain(const Preprocessing& input, int classes, const Variant& /*variant*/) {
  Network network = stages(input);
  add_hidden_layer(network, "fc1", kHiddenUnits);
  network.push_back(class_scores("fc", classes));
  return network;
}

// With a norm after every layer but the last, it takes several times the learning rate.
Network normed(const Preprocessing& input, int classes, const Variant& /*variant*/) {
  Network network = stages(input);
  network.push_back({"fc1", LinearLayer{kHiddenUnits, false}});
  network.push_back({"fc1_bn", BatchNormLayer()});
  network.push_back({"fc1_relu", ReluLayer()});
  network.push_back(class_scores("fc", classes));
  return network;
}

}  // namespace

Family cnn() {
  return {{{.name = "cnn", .make = plain, .photo_size = 64, .backbone = "cnn"},
           {.name = "cnn_bn", .make = normed, .photo_size = 64, .backbone = "cnn_bn"}}};
}

}  // namespace flatout::families
