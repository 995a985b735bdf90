#pragma once

#include <cstdint>
#include <string>

#include "image/preprocessing.h"

namespace flatout::inline image {

struct ImageSize {
  int height = 0;
  int width = 0;

  std::int64_t area() const { return std::int64_t{height} * width; }
  bool operator==(const ImageSize&) const = default;
};

// Reads --img-size: "224", or "224x320" with the height first.
ImageSize parse_image_size(const std::string& text);
std::string to_string(ImageSize size);  // in that form

// Reads --fit: "crop" or "squash".
Fit parse_fit(const std::string& text);

}  // namespace flatout::inline image
