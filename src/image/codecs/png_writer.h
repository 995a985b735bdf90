#pragma once

#include <string>
#include <string_view>

#include "image/image.h"

namespace flatout::inline image {

// The bytes of a PNG file.
std::string encode_png(const ImageView& image);
// The same file with another chunk after its header.
std::string with_chunk(std::string png, std::string_view type_and_data);

}  // namespace flatout::inline image
