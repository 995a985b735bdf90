#include "image/augment/augmenter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "image/augment/colour.h"
#include "image/augment/warp.h"

namespace flatout::inline image {
namespace {

int rounded(double value) { return static_cast<int>(std::lround(value)); }

int pick(Random& random, int least, int most) {
  return least + static_cast<int>(random.below(most - least + 1));
}

void jitter_colours(const Canvas& image, double amount, Random& random) {
  std::array changes{scale_brightness, scale_contrast, scale_saturation};
  for (int done = 0; done < 3; ++done) {
    std::swap(changes[done], changes[pick(random, done, 2)]);
    changes[done](image, random.uniform(1 - amount, 1 + amount));
  }
}

// One of 14 operations at one of 31 strengths, with the ranges of TrivialAugment's "wide" space.
void trivial_augment(const Canvas& image, Random& random, Buffer& scratch) {
  const double strength = pick(random, 0, 30) / 30.0;
  const double either_way = random.chance(0.5) ? strength : -strength;
  const double factor = 1 + 0.99 * either_way;
  // 32 pixels, as published, would push a tiny image out of its frame.
  const auto distance = [&](int side) { return rounded(either_way * std::min(32, side / 2)); };
  switch (pick(random, 0, 13)) {
    case 0:
      return shear(image, 0, 0.99 * either_way, scratch);
    case 1:
      return shear(image, 0.99 * either_way, 0, scratch);
    case 2:
      return shift(image, 0, distance(image.width), scratch);
    case 3:
      return shift(image, distance(image.height), 0, scratch);
    case 4:
      return rotate(image, 135 * either_way, scratch);
    case 5:
      return scale_brightness(image, factor);
    case 6:
      return scale_saturation(image, factor);
    case 7:
      return scale_contrast(image, factor);
    case 8:
      return scale_sharpness(image, factor, scratch);
    case 9:
      return posterize(image, 8 - rounded(6 * strength));
    case 10:
      return solarize(image, 255 * (1 - strength));
    case 11:
      return autocontrast(image);
    case 12:
      return equalize(image);
    default:
      return;
  }
}

// Covers 2% to a third of the image, in a shape of up to 3.3:1.
void erase(const Canvas& image, Random& random) {
  const double area = static_cast<double>(image.size().area()) * random.uniform(0.02, 1.0 / 3);
  const double aspect = std::pow(3.3, random.uniform(-1, 1));
  const int height = std::clamp(rounded(std::sqrt(area / aspect)), 1, image.height);
  const int width = std::clamp(rounded(std::sqrt(area * aspect)), 1, image.width);
  const Canvas hole = image.part({pick(random, 0, image.height - height),
                                  pick(random, 0, image.width - width), height, width});
  for (int y = 0; y < height; ++y) {
    std::generate_n(hole.row(y), hole.row_bytes(),
                    [&] { return static_cast<std::uint8_t>(random.bits()); });
  }
}

// Marsaglia and Tsang's method. Logarithms keep the tiny values of a small shape apart.
double log_gamma_variate(double shape, Random& random) {
  const double boost = std::log(1 - random.uniform()) / shape;
  const double offset = shape + 2.0 / 3;
  for (;;) {
    const double normal = random.normal();
    const double cube = std::pow(1 + normal / std::sqrt(9 * offset), 3);
    if (cube > 0 && std::log(1 - random.uniform()) <
                        normal * normal / 2 + offset * (1 - cube + std::log(cube))) {
      return std::log(offset * cube) + boost;
    }
  }
}

double beta_variate(double alpha, Random& random) {
  const double first = log_gamma_variate(alpha, random);
  return 1 / (1 + std::exp(log_gamma_variate(alpha, random) - first));
}

double blend(const Canvas& first, const Canvas& second, double share) {
  const int weight = rounded(share * 256);
  const std::size_t count = first.row_bytes();
  for (int y = 0; y < first.height; ++y) {
    std::uint8_t* one = first.row(y);
    std::uint8_t* other = second.row(y);
    for (std::size_t x = 0; x < count; ++x) {
      const int moved = ((other[x] - one[x]) * weight + 128) >> 8;
      one[x] = static_cast<std::uint8_t>(one[x] + moved);
      other[x] = static_cast<std::uint8_t>(other[x] - moved);
    }
  }
  return weight / 256.0;
}

double swap_patch(const Canvas& first, const Canvas& second, double share, Random& random) {
  const auto span = [&](int side) {
    const int middle = pick(random, 0, side - 1);
    const int length = rounded(side * std::sqrt(share));
    return std::pair(std::max(middle - length / 2, 0),
                     std::min(middle - length / 2 + length, side));
  };
  const auto [top, bottom] = span(first.height);
  const auto [left, right] = span(first.width);
  for (int y = top; y < bottom; ++y) {
    std::swap_ranges(first.at(y, left), first.at(y, right), second.at(y, left));
  }
  return (bottom - top) * (right - left) / static_cast<double>(first.size().area());
}

}  // namespace

Displacement draw_displacement(const Augmentation& augmentation, Random& random) {
  Displacement drawn;
  if (const int pad = augmentation.pad; pad > 0) {
    drawn.down = pick(random, -pad, pad);
    drawn.right = pick(random, -pad, pad);
  }
  drawn.flip = random.chance(augmentation.vflip);
  return drawn;
}

void augment_image(const Augmentation& augmentation, const Canvas& image, Random& random,
                   Buffer& scratch) {
  const Displacement moved = draw_displacement(augmentation, random);
  if (augmentation.pad > 0) shift(image, moved.down, moved.right, scratch);
  if (moved.flip) flip_top_bottom(image);
  if (augmentation.rotate > 0) rotate(image, augmentation.rotate * random.uniform(-1, 1), scratch);
  if (augmentation.color_jitter > 0) jitter_colours(image, augmentation.color_jitter, random);
  if (augmentation.trivial_augment) trivial_augment(image, random, scratch);
  if (random.chance(augmentation.erase)) erase(image, random);
}

double mix_images(const Augmentation& augmentation, const Canvas& first, const Canvas& second,
                  Random& random) {
  if (augmentation.cutmix == 0 || (augmentation.mixup > 0 && random.chance(0.5))) {
    // The pair is symmetric, so each image may as well keep the larger share.
    const double share = beta_variate(augmentation.mixup, random);
    return blend(first, second, std::min(share, 1 - share));
  }
  return swap_patch(first, second, beta_variate(augmentation.cutmix, random), random);
}

}  // namespace flatout::inline image
