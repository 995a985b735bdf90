#include "image/augment/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

namespace flatout::inline image {
namespace {

void clear(const Canvas& image) {
  for (int y = 0; y < image.height; ++y) std::memset(image.row(y), 0, image.row_bytes());
}

// How far the place that an output pixel comes from moves for a step along the output's x or y.
struct Step {
  double x;
  double y;
};

void warp(const Canvas image, Step per_column, Step per_row, Buffer& scratch) {
  // A black border lets the edges be interpolated like everything else.
  const Canvas padded = make_canvas(scratch, {image.height + 2, image.width + 2}, image.channels);
  clear(padded);
  copy_pixels(image, padded.part({1, 1, image.height, image.width}));
  clear(image);
  // Places have 24 fraction bits, of which the top 8 weigh the neighbours.
  const auto fixed = [](double value) { return std::llround(value * (1 << 24)); };
  const double middle_x = (image.width - 1) / 2.0;
  const double middle_y = (image.height - 1) / 2.0;
  const std::int64_t step_x = fixed(per_column.x);
  const std::int64_t step_y = fixed(per_column.y);
  const int channels = image.channels;
  for (int y = 0; y < image.height; ++y) {
    std::int64_t from_x = fixed(1 + middle_x * (1 - per_column.x) + (y - middle_y) * per_row.x);
    std::int64_t from_y =
        fixed(1 + middle_y - middle_x * per_column.y + (y - middle_y) * per_row.y);
    for (int x = 0; x < image.width; ++x, from_x += step_x, from_y += step_y) {
      const auto left = static_cast<int>(from_x >> 24);
      const auto top = static_cast<int>(from_y >> 24);
      if (left < 0 || top < 0 || left > image.width || top > image.height) continue;
      const auto across = static_cast<int>(from_x >> 16 & 255);
      const auto down = static_cast<int>(from_y >> 16 & 255);
      const auto between = [&](const std::uint8_t* in) {
        return in[0] * (256 - across) + in[channels] * across;
      };
      for (int channel = 0; channel < channels; ++channel) {
        const std::uint8_t* in = padded.at(top, left) + channel;
        image.at(y, x)[channel] = static_cast<std::uint8_t>(
            (between(in) * (256 - down) + between(in + padded.stride) * down + 32768) >> 16);
      }
    }
  }
}

}  // namespace

void shift(const Canvas& image, int down, int right, Buffer& scratch) {
  const Canvas before = make_canvas(scratch, image.size(), image.channels);
  copy_pixels(image, before);
  clear(image);
  const int height = image.height - std::abs(down);
  const int width = image.width - std::abs(right);
  if (height <= 0 || width <= 0) return;
  copy_pixels(before.part({std::max(-down, 0), std::max(-right, 0), height, width}),
              image.part({std::max(down, 0), std::max(right, 0), height, width}));
}

void rotate(const Canvas& image, double degrees, Buffer& scratch) {
  const double angle = degrees * std::numbers::pi / 180;
  warp(image, {std::cos(angle), std::sin(angle)}, {-std::sin(angle), std::cos(angle)}, scratch);
}

void shear(const Canvas& image, double down, double across, Buffer& scratch) {
  warp(image, {1, -down}, {-across, 1}, scratch);
}

}  // namespace flatout::inline image
