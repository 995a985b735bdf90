#pragma once

#include "image/image.h"
#include "image/pixel_rule.h"

namespace flatout::inline image {

// Turns gapless rows of grey or RGB with alpha into rows without it, in the same memory.
ImageView flatten(const Canvas& image, Alpha rule, bool premultiplied);

}  // namespace flatout::inline image
