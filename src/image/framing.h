#pragma once

#include <cstdint>

#include "base/random.h"
#include "image/image.h"
#include "image/preprocessing.h"

namespace flatout::inline image {

// Which part of an image becomes the output: cut out `region`, resize it to `height` by `width`,
// and keep the output's size of that from `top` and `left` on.
struct Framing {
  Rect region;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t top = 0;
  std::int64_t left = 0;
  bool mirror = false;

  // What is kept, in the image's coordinates.
  Box box(ImageSize output) const;
};

// All of `region`, stretched to `output`.
Framing stretch_framing(const Rect& region, ImageSize output);

// As torchvision's and timm's evaluation transforms place it.
Framing evaluation_framing(ImageSize image, const Preprocessing& preprocessing);

// Keeps from `least_area` to all of the image, distorted by up to 4:3.
Framing random_crop_framing(ImageSize image, const Preprocessing& preprocessing, double least_area,
                            Random& random);

// `image` with its shorter side brought down to `side`; never larger than it was.
ImageSize shrunken_size(ImageSize image, int side);

}  // namespace flatout::inline image
