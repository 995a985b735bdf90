#pragma once

#include <functional>
#include <string>

#include "image/image.h"

namespace flatout::inline image {

// An upright image of 8-bit RGB, with or without alpha.
struct HeifShape {
  std::int64_t height = 0;
  std::int64_t width = 0;
  bool has_alpha = false;
  bool premultiplied = false;
  bool is_deep = false;  // stored in more than 8 bits
};

// What the module that holds libheif offers. It calls `admit` before it allocates the image, which
// may throw, and `take` with the pixels. If it cannot, it sets `fault`.
using DecodeHeif = void(Bytes file, const std::function<void(const HeifShape&)>& admit,
                        const std::function<void(const ImageView&)>& take, std::string& fault);

}  // namespace flatout::inline image
