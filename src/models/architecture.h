#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "image/image_size.h"
#include "image/preprocessing.h"
#include "models/network.h"

namespace flatout {

// A network for any input and number of classes: built in, or from a network file.
struct Architecture {
  std::string name;
  std::function<Network(const Preprocessing& input, int classes)> make;
  int photo_size = 224;  // pixels a side, for images that are not tiny
  int least_size = 1;    // tiny images are enlarged to this

  // Networks of one family can take each other's weights, layer by layer. Empty: it stands alone.
  std::string family;
  std::string pretrained;  // the name of the family's published weights, if any
  // Set if it is made for RGB photos: how those weights want them. Others take the data's channels.
  std::optional<Preprocessing> photo_recipe;

  // A network file's text, and what it fixes.
  std::string text;
  std::optional<ImageSize> size;
  std::optional<int> channels;
  std::optional<int> classes;
};

using ArchitecturePtr = std::shared_ptr<const Architecture>;

}  // namespace flatout
