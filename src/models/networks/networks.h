#pragma once

#include <array>

#include "image/preprocessing.h"
#include "models/network.h"

// The built-in networks, with torchvision's names for their layers. Model files name them, so
// their layers must never change.

namespace flatout::networks {

Network mlp(int classes);
Network cnn(const Preprocessing& input, int classes);
Network resnet(std::array<int, 4> blocks, bool bottleneck, int classes);
Network alexnet(int classes);
Network vgg16(int classes);
Network mobilenet_v2(int classes);

enum class GoogLeNetHead { plain, auxiliary, lstm };
Network googlenet(GoogLeNetHead head, int classes);

inline Window same_size(int size, int stride = 1) { return {size, stride, size / 2}; }

inline Layer scores(std::string name, int classes) {
  return {.name = std::move(name), .kind = LinearLayer{classes}, .per_class = true};
}

}  // namespace flatout::networks
