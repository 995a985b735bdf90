#pragma once

#include "base/random.h"
#include "image/image.h"

namespace flatout::inline image {

// AugmentOptions with every value decided. The defaults change nothing.
struct Augmentation {
  double crop_scale = 1;
  int pad = 0;
  double hflip = 0;
  double vflip = 0;
  double rotate = 0;
  double color_jitter = 0;
  bool trivial_augment = false;
  double erase = 0;
  double mixup = 0;
  double cutmix = 0;

  bool operator==(const Augmentation&) const = default;
  bool mixes() const { return mixup > 0 || cutmix > 0; }
  bool only_moves_pixels() const {
    return rotate == 0 && color_jitter == 0 && !trivial_augment && erase == 0 && !mixes();
  }
};

// The first of what augment_image does, which a device can do instead.
struct Displacement {
  int down = 0;
  int right = 0;
  bool flip = false;
};
Displacement draw_displacement(const Augmentation& augmentation, Random& random);

// Applies, in place, what follows the crop and the left-right flip and concerns one image.
void augment_image(const Augmentation& augmentation, const Canvas& image, Random& random,
                   Buffer& scratch);

// Mixup or CutMix between two images. Returns the share of each that now comes from the other.
double mix_images(const Augmentation& augmentation, const Canvas& first, const Canvas& second,
                  Random& random);

}  // namespace flatout::inline image
