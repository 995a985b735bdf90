#pragma once

#include "image/image.h"
#include "image/taps.h"

namespace flatout::inline image {

// In each, `from` and `to` have the same channels, and every instruction set gives the same bytes.

// One pass of Pillow's resize: 32-bit sums, rounded to 8 bits.
void resample_across_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to);
void resample_down_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to);

// Both passes in 16-bit fixed point, with no rounding to 8 bits between them.
void resample_quickly(const ImageView& from, const FastTaps& down, const FastTaps& across,
                      const Canvas& to, Buffer& scratch);

}  // namespace flatout::inline image
