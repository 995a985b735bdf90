#include "image/augment/colour.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace flatout::inline image {
namespace {

constexpr int kLevels = 256;
using Table = std::array<std::uint8_t, kLevels>;
using Histogram = std::array<std::int64_t, kLevels>;

std::uint8_t to_byte(std::int64_t value) {
  return static_cast<std::uint8_t>(std::clamp<std::int64_t>(value, 0, kLevels - 1));
}

// Moves values `factor` times as far from a base, in fixed point.
class Stretch {
 public:
  explicit Stretch(double factor) : factor_(static_cast<int>(std::lround(factor * 4096))) {}
  std::uint8_t operator()(int value, int base) const {
    return to_byte(base + (((value - base) * factor_ + 2048) >> 12));
  }

 private:
  int factor_;
};

// Replaces every `step`th byte of each row, from `first` on, by change(byte).
template <class Change>
void map_values(const Canvas& image, const Change& change, int first = 0, int step = 1) {
  Table table{};
  for (int value = 0; value < kLevels; ++value) table[value] = to_byte(change(value));
  const std::size_t count = image.row_bytes();
  for (int y = 0; y < image.height; ++y) {
    std::uint8_t* row = image.row(y);
    for (std::size_t x = first; x < count; x += step) row[x] = table[row[x]];
  }
}

// `image` is a copy because the compiler must assume that writing a byte changes a reference.
template <class Visit>
void for_each_pixel(const Canvas image, const Visit& visit) {
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) visit(image.at(y, x));
  }
}

struct Levels {
  Histogram counts{};
  int least = 0;
  int most = kLevels - 1;
};

Levels levels_of(const Canvas& image, int channel) {
  Levels levels;
  for_each_pixel(image, [&](const std::uint8_t* pixel) { ++levels.counts[pixel[channel]]; });
  while (levels.counts[levels.least] == 0) ++levels.least;
  while (levels.counts[levels.most] == 0) --levels.most;
  return levels;
}

}  // namespace

void scale_brightness(const Canvas& image, double factor) {
  map_values(image, [stretch = Stretch(factor)](int value) { return stretch(value, 0); });
}

void scale_contrast(const Canvas& image, double factor) {
  std::int64_t total = 0;
  for_each_pixel(image, [&](const std::uint8_t* pixel) {
    total += image.channels == 1 ? *pixel : luma(pixel);
  });
  const int mean = static_cast<int>((total + image.size().area() / 2) / image.size().area());
  map_values(image, [&, stretch = Stretch(factor)](int value) { return stretch(value, mean); });
}

void scale_saturation(const Canvas& image, double factor) {
  if (image.channels == 1) return;
  for_each_pixel(image, [stretch = Stretch(factor)](std::uint8_t* pixel) {
    const int grey = luma(pixel);
    for (int channel = 0; channel < 3; ++channel) pixel[channel] = stretch(pixel[channel], grey);
  });
}

void scale_sharpness(const Canvas& image, double factor, Buffer& scratch) {
  const Canvas before = make_canvas(scratch, image.size(), image.channels);
  copy_pixels(image, before);
  const Stretch stretch(factor);
  const std::ptrdiff_t next = image.channels;
  const std::ptrdiff_t end = (image.width - 1) * next;
  for (int y = 1; y < image.height - 1; ++y) {
    const std::uint8_t* row = before.row(y);
    std::uint8_t* out = image.row(y);
    const auto column = [row, stride = before.stride](std::ptrdiff_t x) {
      return row[x - stride] + row[x] + row[x + stride];
    };
    for (std::ptrdiff_t x = next; x < end; x += 1) {
      // A 3x3 mean in which the centre counts five times.
      const int smooth = (column(x - next) + column(x) + column(x + next) + 4 * row[x] + 6) / 13;
      out[x] = stretch(row[x], smooth);
    }
  }
}

void posterize(const Canvas& image, int bits) {
  map_values(image, [&](int value) { return value >> (8 - bits) << (8 - bits); });
}

void solarize(const Canvas& image, double threshold) {
  map_values(image, [&](int value) { return value < threshold ? value : kLevels - 1 - value; });
}

void autocontrast(const Canvas& image) {
  for (int channel = 0; channel < image.channels; ++channel) {
    const Levels levels = levels_of(image, channel);
    const int range = levels.most - levels.least;
    if (range == 0) continue;
    map_values(
        image, [&](int value) { return (value - levels.least) * (kLevels - 1) / range; }, channel,
        image.channels);
  }
}

void equalize(const Canvas& image) {
  for (int channel = 0; channel < image.channels; ++channel) {
    const Levels levels = levels_of(image, channel);
    const std::int64_t step = (image.size().area() - levels.counts[levels.most]) / (kLevels - 1);
    if (step == 0) continue;
    Histogram below{};
    for (int value = 1; value < kLevels; ++value) {
      below[value] = below[value - 1] + levels.counts[value - 1];
    }
    map_values(
        image, [&](int value) { return (below[value] + step / 2) / step; }, channel,
        image.channels);
  }
}

}  // namespace flatout::inline image
