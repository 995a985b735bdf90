#pragma once

#include <string>

#include "image/image.h"

namespace flatout {

// The bytes of a PNG file.
std::string encode_png(const ImageView& image);

}  // namespace flatout
