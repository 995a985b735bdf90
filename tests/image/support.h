#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/random.h"
#include "image/image.h"

namespace flatout::testing {

// An image that owns its pixels: waves, which differ by channel, plus noise of a chosen height.
struct TestImage {
  TestImage(ImageSize size, int channels, int noise = 0)
      : canvas(make_canvas(buffer, size, channels)) {
    Random random("test image", {});
    std::uint8_t* out = canvas.data;
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        for (int channel = 0; channel < channels; ++channel) {
          const double wave = std::sin(x / 23.0 + channel) * std::cos(y / 31.0 - channel);
          *out++ = static_cast<std::uint8_t>(128 + 100 * wave + random.below(noise + 1));
        }
      }
    }
  }

  Buffer buffer;
  Canvas canvas;
};

inline std::vector<std::uint8_t> bytes_of(const ImageView& image) {
  std::vector<std::uint8_t> bytes;
  for (int y = 0; y < image.height; ++y) {
    bytes.insert(bytes.end(), image.row(y), image.at(y, image.width));
  }
  return bytes;
}

// 256 if the shapes differ.
inline int largest_difference(const ImageView& one, const ImageView& other) {
  if (one.size() != other.size() || one.channels != other.channels) return 256;
  int largest = 0;
  for (int y = 0; y < one.height; ++y) {
    for (std::size_t x = 0; x < one.row_bytes(); ++x) {
      largest = std::max(largest, std::abs(one.row(y)[x] - other.row(y)[x]));
    }
  }
  return largest;
}

}  // namespace flatout::testing
