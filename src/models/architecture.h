#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "image/image_size.h"
#include "image/preprocessing.h"
#include "models/time_head.h"
#include "nn/network.h"

namespace flatout::inline models {

// The ways in which published networks of one name differ. Model files store them.
struct Variant {
  enum class Pooling {
    token,           // the class token, after the last norm
    mean,            // the mean patch token, and then the norm
    token_and_mean,  // both, after the norm, as transformers' DINOv2 classifier has it
  };
  Pooling pooling = Pooling::token;
  std::optional<float> norm_epsilon;  // of a ViT's layer norms, or of ConvNeXt's last
  std::optional<Grid> grid;           // of the position table; unset: that of the input
  bool antialias = true;  // in resampling the table, as timm does and transformers does not

  bool operator==(const Variant&) const = default;
};

// A network for any input and number of classes: built in, or from a network file.
struct Architecture {
  std::string name;
  std::function<Network(const Preprocessing& input, int classes, const Variant& variant)> make;
  Variant variant;
  int photo_size = 224;  // pixels a side, for images that are not tiny
  int least_size = 1;    // tiny images are enlarged to this
  int size_step = 1;     // each side of the input is a multiple of this

  TimeHead time_head = TimeHead::bilstm;  // for clips, unless a flag names another

  // Networks with the same backbone can take each other's weights, layer by layer. Empty: it stands
  // alone.
  std::string backbone;
  std::string pretrained;        // the name of that backbone's published weights, if any
  std::string licence;           // of those weights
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

inline ArchitecturePtr varied(Architecture network, const Variant& variant) {
  network.variant = variant;
  return std::make_shared<Architecture>(std::move(network));
}

}  // namespace flatout::inline models
