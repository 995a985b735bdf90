#pragma once

#include <vector>

#include "image/pixel_rule.h"

namespace flatout {

enum class Interpolation { bilinear, bicubic };

enum class Fit {
  center_crop,  // resize, keeping the aspect ratio, then cut out the middle
  squash,       // resize the whole image to the input size
};

// How an image becomes a network's input. Model files store it.
struct Preprocessing {
  int height = 224;
  int width = 224;
  int channels = 3;  // 1 or 3
  Interpolation interpolation = Interpolation::bicubic;
  Fit fit = Fit::center_crop;
  // For center_crop: the image is resized to cover floor(size / crop_fraction), as timm does.
  double crop_fraction = 1;
  // Per channel, for pixels scaled to [0, 1]. The graph applies these; loaders deliver uint8.
  std::vector<float> mean;
  std::vector<float> deviation;
  PixelRule pixels;

  bool operator==(const Preprocessing&) const = default;
};

}  // namespace flatout
