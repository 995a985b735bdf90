#pragma once

#include <cstdint>
#include <vector>

#include "image/pixel_rule.h"

namespace flatout::inline image {

enum class Interpolation { bilinear, bicubic };

enum class Fit {
  center_crop,  // resize, keeping the aspect ratio, then cut out the middle
  squash,       // resize the whole image to the input size
  // transformers' centre crop. It rounds an odd margin's half down, where torchvision's rounds to
  // even, and that one pixel changes some predictions.
  floored_crop,
};

constexpr int kUsualFrames = 8;
constexpr int kMostFrames = 256;

// What a network takes for one sample. A batch has a row for each frame; an image is one frame.
struct SampleShape {
  int frames = 1;
  int height = 0;
  int width = 0;
  int channels = 0;

  // As uint8 pixels.
  std::int64_t bytes() const { return std::int64_t{frames} * height * width * channels; }
  std::vector<std::int64_t> of_batch(std::int64_t samples) const {
    return {samples * frames, height, width, channels};
  }
};

// How an image becomes a network's input. Model files store it.
struct Preprocessing {
  int height = 224;
  int width = 224;
  int channels = 3;  // 1 or 3
  Interpolation interpolation = Interpolation::bicubic;
  Fit fit = Fit::center_crop;
  // For a crop: the image is resized to cover floor(size / crop_fraction), as timm does.
  double crop_fraction = 1;
  // Per channel, for pixels scaled to [0, 1]. The graph applies these; loaders deliver uint8.
  std::vector<float> mean;
  std::vector<float> deviation;
  PixelRule pixels;
  int frames = 1;  // taken from a clip

  SampleShape sample_shape() const { return {frames, height, width, channels}; }
  bool operator==(const Preprocessing&) const = default;
};

}  // namespace flatout::inline image
