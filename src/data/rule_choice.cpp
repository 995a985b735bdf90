#include "data/rule_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace flatout::inline data {
namespace {

// Where nearly all values lie. The very least and greatest of the whole set are passed over, as
// they may mark missing data or a saturated sensor.
Extent bulk_of(std::span<const SampleFindings> images) {
  constexpr std::size_t kImagesPerOddOne = 50;
  Extent marks;
  for (const SampleFindings& image : images) marks.add(image.steady);
  std::vector<float> lows;
  std::vector<float> highs;
  for (const SampleFindings& image : images) {
    const float low = image.steady.least == marks.least ? image.inner.least : image.steady.least;
    const float high = image.steady.most == marks.most ? image.inner.most : image.steady.most;
    if (low > high) continue;
    lows.push_back(low);
    highs.push_back(high);
  }
  if (lows.empty()) return {};
  std::ranges::sort(lows);
  std::ranges::sort(highs, std::greater());
  const std::size_t odd = lows.size() / kImagesPerOddOne;
  return {lows[odd], highs[odd]};
}

// Outwards, to two digits of its width and with a margin for the images that were not seen.
ValueRange rounded(const ValueRange& range) {
  const double width = range.white - range.black;
  const int digit = static_cast<int>(std::floor(std::log10(width))) - 1;
  // Dividing by a whole power of ten gives the number that prints shortest.
  const double power = std::pow(10.0, std::abs(digit));
  const auto in_steps = [&](double value) { return digit < 0 ? value * power : value / power; };
  const auto from_steps = [&](double steps) { return digit < 0 ? steps / power : steps * power; };
  const double black = from_steps(std::floor(in_steps(range.black - width / 20)));
  return {range.black >= 0 ? std::max(0.0, black) : black,
          from_steps(std::ceil(in_steps(range.white + width / 20)))};
}

}  // namespace

std::optional<ValueRange> choose_range(std::span<const SampleFindings> images,
                                       const std::optional<ValueRange>& earlier) {
  Extent all;
  float top = 0;
  for (const SampleFindings& image : images) {
    all.add(image.values);
    if (image.is_deep()) top = std::max(top, image.layout.top);
  }
  if (top == 0) return {};
  if (!all.varies()) return earlier.value_or(ValueRange{0, top});
  ValueRange used{all.least, all.most};
  double filled = used.white - used.black;
  if (const Extent bulk = bulk_of(images); bulk.varies()) {
    // What lies outside stays distinct, and leaves the bulk at least half of the levels.
    filled = double{bulk.most} - bulk.least;
    const double room = filled / 2;
    used = {std::max(used.black, bulk.least - room), std::min(used.white, bulk.most + room)};
  }
  const double width = used.white - used.black;
  if (earlier && used.black >= earlier->black - width / 10 &&
      used.white <= earlier->white + width / 10 && 4 * width >= earlier->white - earlier->black) {
    return earlier;
  }
  // With a usual range, images come out as their 8-bit copies do.
  for (const double white : {1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0, double{top}}) {
    if (used.black >= 0 && used.white <= white && 2 * filled >= white) return ValueRange{0, white};
  }
  return rounded(used);
}

std::string doubt_about_bands(std::span<const SampleFindings> images, const PixelRule& rule) {
  if (!rule.bands.empty() || rule.legacy) return {};
  const auto spare = std::ranges::find_if(images, &SampleFindings::spare_bands);
  if (spare != images.end()) {
    const int bands = spare->layout.bands;
    return fmt::format(
        "{} images have {} bands, and a model takes one or three; choose them with --bands, such "
        "as --bands {} or --bands {}",
        std::ranges::all_of(images, &SampleFindings::spare_bands) ? "the" : "some", bands,
        bands < 3 ? "1,2,2" : "1,2,3", std::min(bands, 4));
  }
  // A drawing or a cut-out is mostly clear or opaque. A measurement is not.
  const auto is_measured = [](const SampleFindings& image) {
    return image.alpha.varies() && image.colours_vary &&
           (image.soft_share > 0.9 ||
            (image.layout.is_tiff && image.alpha.most < image.layout.top));
  };
  if (rule.alpha || 2 * std::ranges::count_if(images, is_measured) <= std::ssize(images)) return {};
  const int band = std::ranges::find_if(images, is_measured)->layout.alpha + 1;
  return fmt::format(
      "band {0} of the images is marked as transparency, but looks like data; choose bands, such "
      "as "
      "--bands {0} or --bands {1}, or give --alpha white if it is transparency",
      band, band > 3 ? "1,2,3" : "1");
}

}  // namespace flatout::inline data
