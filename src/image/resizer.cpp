#include "image/resizer.h"

#include <algorithm>

#include "image/simd/resample.h"

namespace flatout::inline image {
namespace {

// The 16-bit kernel rounds each product. Up to this reduction, which has 21 bicubic taps, those
// errors stay under half a level.
constexpr double kMostQuickReduction = 5;

// Makes the taps count from the first input they use, and returns that input and how many they use.
std::pair<int, int> trim_unused(ExactTaps& taps) {
  const auto [least, most] = std::ranges::minmax(taps.first);
  for (int& first : taps.first) first -= least;
  return {least, most - least + taps.count};
}

void copy_unscaled(const ImageView& from, bool mirror, const Canvas& to) {
  copy_pixels(from, to);
  if (mirror) flip_left_right(to);
}

}  // namespace

// Colour is dropped before resampling and added after it.
template <class Resample>
void Resizer::in_fewest_channels(ImageView from, const Canvas& to, const Resample& resample) {
  if (from.channels == to.channels) {
    resample(from, to);
  } else if (to.channels == 1) {
    const Canvas grey = make_canvas(grey_, from.size(), 1);
    copy_pixels(from, grey);
    resample(grey, to);
  } else {
    const Canvas grey = make_canvas(grey_, to.size(), 1);
    resample(from, grey);
    copy_pixels(grey, to);
  }
}

void Resizer::exact(Decoder& image, const Framing& framing, Interpolation interpolation,
                    const Canvas& to) {
  if (image.is_reduced()) return fast(image, framing, interpolation, to);
  const ImageView region = image.whole().part(framing.region);
  if (region.height == framing.height && region.width == framing.width) {
    const Rect kept{static_cast<int>(framing.top), static_cast<int>(framing.left), to.height,
                    to.width};
    copy_unscaled(region.part(kept), framing.mirror, to);
    return;
  }
  const Axis down{.inputs = region.height,
                  .outputs = to.height,
                  .scale = region.height / static_cast<double>(framing.height),
                  .skipped = framing.top};
  const Axis across{.inputs = region.width,
                    .outputs = to.width,
                    .scale = region.width / static_cast<double>(framing.width),
                    .skipped = framing.left,
                    .reversed = framing.mirror};
  // Each pass rounds, so their order shows. This is how Pillow 13 chooses it.
  const std::int64_t rows_lost = region.height - framing.height;
  const bool down_first = rows_lost > 0 && rows_lost > 2 * (region.width - framing.width);
  resample_exactly(region, down, across, interpolation, down_first, to);
}

void Resizer::resample_exactly(const ImageView& from, const Axis& down, const Axis& across,
                               Interpolation interpolation, bool down_first, const Canvas& to) {
  compute_taps(down, interpolation, exact_down_);
  compute_taps(across, interpolation, exact_across_);
  const auto [top, rows] = trim_unused(exact_down_);
  const auto [left, columns] = trim_unused(exact_across_);
  in_fewest_channels(
      from.part({top, left, rows, columns}), to, [&](const ImageView& in, const Canvas& out) {
        if (down_first) {
          const Canvas between = make_canvas(between_, {out.height, in.width}, in.channels);
          resample_down_exactly(in, exact_down_, between);
          resample_across_exactly(between, exact_across_, out);
        } else {
          const Canvas between = make_canvas(between_, {in.height, out.width}, in.channels);
          resample_across_exactly(in, exact_across_, between);
          resample_down_exactly(between, exact_down_, out);
        }
      });
}

void Resizer::fast(Decoder& image, const Framing& framing, Interpolation interpolation,
                   const Canvas& to) {
  resize_part(image.part(framing.box(to.size()), to.size()), interpolation, framing.mirror, to);
}

ImageView Resizer::shrink(Decoder& image, int side, int channels, Buffer& buffer) {
  const ImageSize size = shrunken_size(image.size(), side);
  const ImagePart part = image.part(whole_box(image.size()), size);
  const Canvas to = make_canvas(buffer, size, std::min(channels, part.pixels.channels));
  // The sharper filter, because these pixels will be resized once more.
  resize_part(part, Interpolation::bicubic, false, to);
  return to;
}

void Resizer::trim() {
  grey_.trim(small_image_bytes() / 2);
  between_.trim(small_image_bytes() / 2);
}

void Resizer::resize_part(const ImagePart& part, Interpolation interpolation, bool mirror,
                          const Canvas& to) {
  const Box& box = part.box;
  if (part.pixels.size() == to.size() && box.height == to.height && box.width == to.width) {
    copy_unscaled(part.pixels, mirror, to);
    return;
  }
  const Axis down{.inputs = part.pixels.height,
                  .outputs = to.height,
                  .scale = box.height / to.height,
                  .origin = box.top};
  const Axis across{.inputs = part.pixels.width,
                    .outputs = to.width,
                    .scale = box.width / to.width,
                    .origin = box.left,
                    .reversed = mirror};
  if (std::max(down.scale, across.scale) > kMostQuickReduction) {
    resample_exactly(part.pixels, down, across, interpolation, true, to);
    return;
  }
  compute_taps(down, interpolation, fast_down_);
  compute_taps(across, interpolation, fast_across_);
  in_fewest_channels(part.pixels, to, [&](const ImageView& in, const Canvas& out) {
    resample_quickly(in, fast_down_, fast_across_, out, between_);
  });
}

}  // namespace flatout::inline image
