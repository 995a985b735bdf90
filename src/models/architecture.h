#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "image/image_size.h"
#include "image/preprocessing.h"
#include "nn/network.h"

namespace flatout::inline models {

// A network for any input and number of classes: built in, or from a network file.
struct Architecture {
  std::string name;
  std::function<Network(const Preprocessing& input, int classes)> make;
  int photo_size = 224;  // pixels a side, for images that are not tiny
  int least_size = 1;    // tiny images are enlarged to this

  // Networks with the same backbone can take each other's weights, layer by layer. Empty: it stands
  // alone.
  std::string backbone;
  std::string pretrained;        // the name of that backbone's published weights, if any
  std::string torchvision_file;  // their file, if they are torchvision's
  // Set if it is made for RGB photos: how those weights want them. Others take the data's channels.
  std::optional<Preprocessing> photo_preprocessing;

  // A network file's text, and what it fixes.
  std::string text;
  std::optional<ImageSize> size;
  std::optional<int> channels;
  std::optional<int> classes;
};

using ArchitecturePtr = std::shared_ptr<const Architecture>;

}  // namespace flatout::inline models
