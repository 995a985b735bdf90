#pragma once

#include <string>

#include "image/image.h"

namespace flatout::inline image {

// The bytes of a PNG file.
std::string encode_png(const ImageView& image);

}  // namespace flatout::inline image
