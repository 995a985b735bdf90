#include "image/raster.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "image/transparency.h"

namespace flatout::inline image {
namespace {

// The levels of so many pixels a side still add up within 16 bits.
constexpr int kMostReduction = 16;

template <class Sample>
float value_of(Sample sample) {
  if constexpr (std::is_floating_point_v<Sample>) {
    if (std::abs(sample) >= kNoData) return std::numeric_limits<float>::quiet_NaN();
  }
  return sample;
}

// Also takes NaN to 0.
std::uint8_t level_of(float scaled) {
  return static_cast<std::uint8_t>(scaled > 0 ? std::min(scaled, 255.0F) : 0);
}

float median_of(float first, float second, float third) {
  return std::max(std::min(first, second), std::min(std::max(first, second), third));
}

// Keeps the two least and the two greatest values that differ.
void add_steady(float value, Extent& outer, Extent& inner) {
  if (value < outer.least) {
    inner.least = std::exchange(outer.least, value);
  } else if (value > outer.least && value < inner.least) {
    inner.least = value;
  }
  if (value > outer.most) {
    inner.most = std::exchange(outer.most, value);
  } else if (value < outer.most && value > inner.most) {
    inner.most = value;
  }
}

}  // namespace

void refuse_band(int wanted, int bands) {
  throw BadImage(fmt::format(
      "it has {} band{}, but band {} is to be used; give images that have it, or other --bands",
      bands, bands == 1 ? "" : "s", wanted));
}

Raster::Raster(PixelRule rule, Scrutiny scrutiny)
    : rule_(std::move(rule)), surveying_(scrutiny == Scrutiny::survey) {}

void Raster::start(const RasterLayout& layout) {
  found_ = {layout};
  extents_.assign(layout.bands, {});
  soft_pixels_ = 0;
  choose_bands();
  reserve();
}

void Raster::choose_bands() {
  const RasterLayout& layout = found_.layout;
  kept_.resize(rule_.legacy && layout.unnamed ? 1 : layout.colours);
  std::iota(kept_.begin(), kept_.end(), 0);
  if (!rule_.bands.empty()) {
    const int last = std::ranges::max(rule_.bands);
    // A grey picture among coloured ones has the same red, green and blue.
    const bool grey = layout.bands == (layout.alpha < 0 ? 1 : 2) && last <= 3;
    if (last <= layout.bands) {
      kept_ = rule_.bands;
      for (int& band : kept_) --band;
    } else if (!grey) {
      refuse_band(last, layout.bands);
    }
  }
  shown_ = static_cast<int>(kept_.size());
  if (layout.alpha >= 0 && rule_.alpha_in_effect() != Alpha::drop &&
      std::ranges::count(kept_, layout.alpha) == 0) {
    kept_.push_back(layout.alpha);
  }
  is_copy_ = layout.type == SampleType::u8 && std::ssize(kept_) == layout.bands;
  for (int band = 0; is_copy_ && band < layout.bands; ++band) is_copy_ = kept_[band] == band;
}

void Raster::reserve() {
  const RasterLayout& layout = found_.layout;
  const auto channels = static_cast<int>(kept_.size());
  ImageSize size = layout.size;
  std::int64_t bytes = size.area() * channels;
  for (reduction_ = 1; bytes > large_images_bytes() && reduction_ < kMostReduction;) {
    ++reduction_;
    size = {static_cast<int>(divide_up(layout.size.height, reduction_)),
            static_cast<int>(divide_up(layout.size.width, reduction_))};
    bytes = size.area() * channels * 2;
  }
  // The pixels may be copied once more, to turn them or to make them grey.
  bytes_ = layout.codec_bytes + bytes + size.area() * shown_;
  claim_.take(bytes_);
  image_ = {pixels_.reset(bytes), size.height, size.width, channels};
  if (reduction_ > 1) std::memset(image_.data, 0, bytes);
  levels_.reset(static_cast<std::size_t>(layout.size.width) * channels);
}

void Raster::put(const void* samples, int y, int left, int count, int step) {
  const auto take = [&](const auto* typed) {
    measure(typed, count);
    if (surveying_) survey(typed, count);
    store(to_levels(typed, count), y, left, count, step);
  };
  switch (found_.layout.type) {
    case SampleType::u8:
      return take(static_cast<const std::uint8_t*>(samples));
    case SampleType::u16:
      return take(static_cast<const std::uint16_t*>(samples));
    case SampleType::f32:
      return take(static_cast<const float*>(samples));
  }
}

template <class Sample>
void Raster::measure(const Sample* samples, int count) {
  const RasterLayout& layout = found_.layout;
  const std::ptrdiff_t bands = layout.bands;
  // Plain 8-bit colours raise no question.
  const bool all = found_.is_deep() || layout.unnamed || (surveying_ && layout.alpha >= 0);
  for (int band = all ? 0 : layout.colours; band < bands; ++band) {
    Extent extent = extents_[band];
    for (int x = 0; x < count; ++x) extent.add(value_of(samples[x * bands + band]));
    extents_[band] = extent;
  }
}

template <class Sample>
void Raster::survey(const Sample* samples, int count) {
  const RasterLayout& layout = found_.layout;
  const std::ptrdiff_t bands = layout.bands;
  for (int x = 0; layout.alpha >= 0 && x < count; ++x) {
    const float alpha = samples[x * bands + layout.alpha];
    soft_pixels_ += alpha != 0 && alpha != layout.top ? 1 : 0;
  }
  for (int channel = 0; found_.is_deep() && channel < shown_; ++channel) {
    const Sample* band = samples + kept_[channel];
    for (int x = 1; x + 1 < count; ++x) {
      add_steady(median_of(value_of(band[(x - 1) * bands]), value_of(band[x * bands]),
                           value_of(band[(x + 1) * bands])),
                 found_.steady, found_.inner);
    }
  }
}

template <class Sample>
const std::uint8_t* Raster::to_levels(const Sample* samples, int count) {
  if (is_copy_) return reinterpret_cast<const std::uint8_t*>(samples);
  const RasterLayout& layout = found_.layout;
  const std::ptrdiff_t bands = layout.bands;
  const std::ptrdiff_t channels = image_.channels;
  for (int channel = 0; channel < channels; ++channel) {
    const Sample* in = samples + kept_[channel];
    std::uint8_t* out = levels_.data() + channel;
    if constexpr (std::is_same_v<Sample, std::uint8_t>) {
      for (int x = 0; x < count; ++x) out[x * channels] = in[x * bands];
    } else {
      const ValueRange whole{0, layout.top};
      const ValueRange range = channel < shown_ ? rule_.range.value_or(whole) : whole;
      const bool truncates = layout.truncated && rule_.legacy && !rule_.range;
      const auto black = static_cast<float>(range.black);
      const auto scale =
          static_cast<float>(truncates ? 1.0 / 256 : 255 / (range.white - range.black));
      const float half = truncates ? 0 : 0.5F;
      for (int x = 0; x < count; ++x) {
        out[x * channels] = level_of((value_of(in[x * bands]) - black) * scale + half);
      }
    }
  }
  return levels_.data();
}

void Raster::store(const std::uint8_t* levels, int y, int left, int count, int step) {
  const std::ptrdiff_t channels = image_.channels;
  if (reduction_ > 1) {
    auto* sums = reinterpret_cast<std::uint16_t*>(image_.data) + y / reduction_ * image_.stride;
    for (int index = 0; index < count; ++index) {
      std::uint16_t* sum = sums + (left + index * step) / reduction_ * channels;
      for (int channel = 0; channel < channels; ++channel) sum[channel] += *levels++;
    }
  } else if (step == 1) {
    std::memcpy(image_.at(y, left), levels, count * channels);
  } else {
    for (int index = 0; index < count; ++index) {
      std::copy_n(levels + index * channels, channels, image_.at(y, left + index * step));
    }
  }
}

void Raster::average_sums() {
  const ImageSize full = found_.layout.size;
  const auto* sum = reinterpret_cast<const std::uint16_t*>(image_.data);
  std::uint8_t* out = image_.data;
  for (int y = 0; y < full.height; y += reduction_) {
    for (int x = 0; x < full.width; x += reduction_) {
      const int count =
          std::min(reduction_, full.height - y) * std::min(reduction_, full.width - x);
      for (int channel = 0; channel < image_.channels; ++channel) {
        *out++ = static_cast<std::uint8_t>((*sum++ + count / 2) / count);
      }
    }
  }
}

void Raster::conclude() {
  const RasterLayout& layout = found_.layout;
  for (int band = 0; band < layout.bands; ++band) {
    if (std::count(kept_.begin(), kept_.begin() + shown_, band) > 0) {
      if (found_.is_deep()) found_.values.add(extents_[band]);
      found_.colours_vary |= extents_[band].varies();
    } else if (band == layout.alpha) {
      found_.alpha = extents_[band];
    } else if (rule_.bands.empty()) {
      found_.spare_bands |= extents_[band].varies();
    }
  }
  found_.soft_share = static_cast<double>(soft_pixels_) / static_cast<double>(layout.size.area());
}

// An image of one value is blank by any rule, so only the others can be misread.
void Raster::check_range() const {
  const Extent& values = found_.values;
  const float top = found_.layout.top;
  if (!values.varies()) return;
  if (const auto& range = rule_.range) {
    const bool fractions = top == 1 && values.least >= -1 && values.most <= 1;
    if (values.most >= range->black && values.least <= range->white &&
        !(fractions && range->white - range->black >= 255)) {
      return;
    }
    throw BadImage(fmt::format(
        "its values run from {} to {}, so the range {} to {} would leave it blank; give another "
        "--pixel-range",
        values.least, values.most, range->black, range->white));
  }
  if (rule_.legacy && found_.layout.type == SampleType::u16) return;
  if (values.most < top / 4 || values.most - values.least < top / 16 || values.least < -top / 4 ||
      values.most > top * 1.25) {
    throw BadImage(fmt::format(
        "its values run from {} to {}, where its type suggests 0 to {}; say with --pixel-range "
        "which are black and white",
        values.least, values.most, top));
  }
}

ImageView Raster::finish() {
  conclude();
  if (!surveying_) {
    if (found_.spare_bands && !rule_.legacy) {
      throw BadImage(fmt::format("it has {} bands; choose one or three of them with --bands",
                                 found_.layout.bands));
    }
    check_range();
  }
  if (reduction_ > 1) average_sums();
  if (image_.channels == shown_) return image_;
  // Alpha that is the same everywhere draws nothing, and some programs leave it at zero.
  return flatten(image_, found_.alpha.varies() ? rule_.alpha_in_effect() : Alpha::drop,
                 found_.layout.premultiplied);
}

void Raster::release() {
  if (!claim_.is_held()) return;
  pixels_.trim(0);
  scratch_.trim(0);
  claim_.release();
}

}  // namespace flatout::inline image
