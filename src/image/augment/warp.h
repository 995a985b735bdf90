#pragma once

#include "image/image.h"

namespace flatout::inline image {

// In place. What comes from outside the image is black.

void shift(const Canvas& image, int down, int right, Buffer& scratch);
// Anticlockwise about the centre, interpolating bilinearly.
void rotate(const Canvas& image, double degrees, Buffer& scratch);
// About the centre: x moves by `across` for each row, and y by `down` for each column.
void shear(const Canvas& image, double down, double across, Buffer& scratch);

}  // namespace flatout::inline image
