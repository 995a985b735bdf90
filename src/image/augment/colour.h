#pragma once

#include "image/image.h"

namespace flatout::inline image {

// In place, with the meaning of Pillow's ImageEnhance and ImageOps. A factor of 1 changes nothing.
void scale_brightness(const Canvas& image, double factor);
void scale_contrast(const Canvas& image, double factor);
void scale_saturation(const Canvas& image, double factor);
void scale_sharpness(const Canvas& image, double factor, Buffer& scratch);
void posterize(const Canvas& image, int bits);
void solarize(const Canvas& image, double threshold);
void autocontrast(const Canvas& image);
void equalize(const Canvas& image);

}  // namespace flatout::inline image
