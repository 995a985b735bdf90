#include "image/framing.h"

#include <algorithm>
#include <cmath>

namespace flatout::inline image {
namespace {

// Python's round(): halves go to the even neighbour.
std::int64_t round_to_even(double value) { return std::llrint(value); }

int side_within(double length, int most) {
  return static_cast<int>(std::clamp<std::int64_t>(round_to_even(length), 1, most));
}

}  // namespace

Box Framing::box(ImageSize output) const {
  const double down = region.height / static_cast<double>(height);
  const double across = region.width / static_cast<double>(width);
  return {region.top + static_cast<double>(top) * down,
          region.left + static_cast<double>(left) * across, output.height * down,
          output.width * across};
}

Framing stretch_framing(const Rect& region, ImageSize output) {
  return {.region = region, .height = output.height, .width = output.width};
}

Framing evaluation_framing(ImageSize image, const Preprocessing& preprocessing) {
  const ImageSize output{preprocessing.height, preprocessing.width};
  Framing framing = stretch_framing({0, 0, image.height, image.width}, output);
  if (preprocessing.fit == Fit::squash) return framing;
  const double fraction = std::min(preprocessing.crop_fraction, 1.0);
  const double cover_height = std::floor(output.height / fraction);
  const double cover_width = std::floor(output.width / fraction);
  if (cover_height == cover_width) {
    const int shorter = std::min(image.height, image.width);
    framing.height = static_cast<std::int64_t>(cover_height * image.height / shorter);
    framing.width = static_cast<std::int64_t>(cover_width * image.width / shorter);
  } else {
    const double ratio = std::min(image.height / cover_height, image.width / cover_width);
    framing.height = round_to_even(image.height / ratio);
    framing.width = round_to_even(image.width / ratio);
  }
  const auto half = [&](std::int64_t margin) -> std::int64_t {
    if (preprocessing.fit == Fit::floored_crop) return margin / 2;
    return round_to_even(static_cast<double>(margin) / 2);
  };
  framing.top = half(framing.height - output.height);
  framing.left = half(framing.width - output.width);
  return framing;
}

Framing random_crop_framing(ImageSize image, const Preprocessing& preprocessing, double least_area,
                            Random& random) {
  constexpr int kAttempts = 10;
  constexpr double kMostDistortion = 4.0 / 3;
  const ImageSize output{preprocessing.height, preprocessing.width};
  // Crops vary around the shape that evaluation will show the network.
  const ImageSize shape = preprocessing.fit == Fit::squash ? image : output;
  const double aspect = static_cast<double>(shape.width) / shape.height;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = static_cast<double>(image.area()) * random.uniform(least_area, 1);
    const double ratio = aspect * std::pow(kMostDistortion, random.uniform(-1, 1));
    const int height = side_within(std::sqrt(area / ratio), image.height + 1);
    const int width = side_within(std::sqrt(area * ratio), image.width + 1);
    if (height > image.height || width > image.width) continue;
    const auto top = static_cast<int>(random.below(image.height - height + 1));
    const auto left = static_cast<int>(random.below(image.width - width + 1));
    return stretch_framing({top, left, height, width}, output);
  }
  const int height = side_within(image.width / aspect * kMostDistortion, image.height);
  const int width = side_within(image.height * aspect * kMostDistortion, image.width);
  return stretch_framing({(image.height - height) / 2, (image.width - width) / 2, height, width},
                         output);
}

ImageSize shrunken_size(ImageSize image, int side) {
  const double scale = static_cast<double>(side) / std::min(image.height, image.width);
  return {side_within(image.height * scale, image.height),
          side_within(image.width * scale, image.width)};
}

}  // namespace flatout::inline image
