#include "image/codecs/tiff_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "image/codecs/codecs.h"

namespace flatout::inline image {
namespace {

template <class Stored>
float stored_as(const std::uint8_t* row, std::size_t index) {
  Stored value{};
  std::memcpy(&value, row + index * sizeof value, sizeof value);
  if constexpr (std::is_same_v<Stored, double>) {
    return static_cast<float>(std::clamp<double>(value, -kNoData, kNoData));
  }
  return static_cast<float>(value);
}

float stored_half(const std::uint8_t* row, std::size_t index) {
  const auto bits = static_cast<unsigned>(stored_as<std::uint16_t>(row, index));
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  if (exponent == 31) return kNoData;
  const auto digits = static_cast<float>((bits & 1023U) + (exponent > 0 ? 1024 : 0));
  return std::ldexp(bits >> 15U != 0 ? -digits : digits, std::max(exponent, 1) - 25);
}

// From the high bits down, without gaps.
template <int Bits>
float stored_packed(const std::uint8_t* row, std::size_t index) {
  unsigned value = 0;
  for (std::size_t bit = index * Bits; bit < (index + 1) * Bits; ++bit) {
    value = value << 1U | (row[bit / 8] >> (7 - bit % 8) & 1U);
  }
  return static_cast<float>(value);
}

struct Encoding {
  unsigned format;
  int bits;
  float (*read)(const std::uint8_t* row, std::size_t index);
};

constexpr auto kEncodings = std::to_array<Encoding>({
    {SAMPLEFORMAT_UINT, 8, stored_as<std::uint8_t>},
    {SAMPLEFORMAT_UINT, 10, stored_packed<10>},
    {SAMPLEFORMAT_UINT, 12, stored_packed<12>},
    {SAMPLEFORMAT_UINT, 14, stored_packed<14>},
    {SAMPLEFORMAT_UINT, 16, stored_as<std::uint16_t>},
    {SAMPLEFORMAT_UINT, 32, stored_as<std::uint32_t>},
    {SAMPLEFORMAT_UINT, 64, stored_as<std::uint64_t>},
    {SAMPLEFORMAT_INT, 8, stored_as<std::int8_t>},
    {SAMPLEFORMAT_INT, 16, stored_as<std::int16_t>},
    {SAMPLEFORMAT_INT, 32, stored_as<std::int32_t>},
    {SAMPLEFORMAT_INT, 64, stored_as<std::int64_t>},
    {SAMPLEFORMAT_IEEEFP, 16, stored_half},
    {SAMPLEFORMAT_IEEEFP, 32, stored_as<float>},
    {SAMPLEFORMAT_IEEEFP, 64, stored_as<double>},
});

const Encoding* encoding_of(TIFF* tiff) {
  unsigned format = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_VOID) format = SAMPLEFORMAT_UINT;
  const int bits = tiff_field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto* found = std::ranges::find_if(kEncodings, [&](const Encoding& encoding) {
    return encoding.format == format && encoding.bits == bits;
  });
  return found != kEncodings.end() ? found : nullptr;
}

unsigned photometric_of(TIFF* tiff) {
  const bool three = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) == 3;
  return tiff_field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC,
                                   three ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
}

void describe_samples(const Encoding& encoding, RasterLayout& layout) {
  const bool is_unsigned = encoding.format == SAMPLEFORMAT_UINT;
  if (is_unsigned && encoding.bits == 8) return;
  layout.type = is_unsigned && encoding.bits == 16 ? SampleType::u16 : SampleType::f32;
  layout.top = encoding.format == SAMPLEFORMAT_IEEEFP
                   ? 1
                   : std::ldexp(1.0F, encoding.bits - (is_unsigned ? 0 : 1)) - 1;
}

void describe_bands(TIFF* tiff, RasterLayout& layout) {
  const bool rgb = photometric_of(tiff) == PHOTOMETRIC_RGB && layout.bands >= 3;
  std::uint16_t extras = 0;
  std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  for (int extra = 0; extra < extras && layout.alpha < 0; ++extra) {
    const int band = layout.bands - extras + extra;
    if (kinds[extra] == EXTRASAMPLE_UNSPECIFIED || band < (rgb ? 3 : 1)) continue;
    layout.alpha = band;
    layout.premultiplied = kinds[extra] == EXTRASAMPLE_ASSOCALPHA;
  }
  layout.unnamed =
      !rgb && (layout.alpha < 0 ? layout.bands == 3 : layout.bands == 4 && layout.alpha == 3);
  layout.colours = rgb || layout.unnamed ? 3 : 1;
}

// Goes through the tiles, the strips or the rows, and joins the planes of each.
class SampleReader {
 public:
  SampleReader(TIFF* tiff, const std::vector<toff_t>& pages)
      : tiff_(tiff),
        pages_(pages),
        encoding_(*encoding_of(tiff)),
        inverted_(photometric_of(tiff) == PHOTOMETRIC_MINISWHITE) {
    const int per_page = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
    layout_ = {.size = checked_size(tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                                    tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)),
               .bands = per_page * static_cast<int>(pages.size()),
               .is_tiff = true};
    if (layout_.bands < 1 || layout_.bands > kMostBands) {
      throw BadImage(fmt::format("TIFF with more than {} bands", kMostBands));
    }
    describe_samples(encoding_, layout_);
    describe_bands(tiff, layout_);
    const bool separate =
        tiff_field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    planes_ = separate || pages.size() > 1 ? layout_.bands : 1;
    layout_.truncated = photometric_of(tiff) != PHOTOMETRIC_RGB &&
                        layout_.type == SampleType::u16 && (!separate || per_page == 1);
    choose_blocks();
  }

  void read(Raster& raster) {
    raster.start(layout_);
    std::uint8_t* joined = raster.scratch(layout_.codec_bytes);
    std::uint8_t* planes = joined + joined_bytes();
    const ImageSize size = layout_.size;
    for (std::int64_t top = 0; top < size.height; top += block_.height) {
      const auto rows = static_cast<int>(std::min<std::int64_t>(block_.height, size.height - top));
      for (std::int64_t left = 0; left < size.width; left += block_.width) {
        for (int plane = 0; plane < planes_; ++plane) {
          read_block(plane, top, left, rows, planes + plane * plane_bytes());
        }
        const auto count =
            static_cast<int>(std::min<std::int64_t>(block_.width, size.width - left));
        for (int y = 0; y < rows; ++y) {
          raster.put(join(planes + y * row_bytes_, count, joined), static_cast<int>(top + y),
                     static_cast<int>(left), count);
        }
      }
    }
  }

 private:
  std::int64_t plane_bytes() const { return row_bytes_ * block_.height; }
  std::int64_t joined_bytes() const { return std::int64_t{4} * block_.width * layout_.bands; }

  void choose_blocks() {
    block_ = {1, layout_.size.width};
    if (TIFFIsTiled(tiff_) != 0) {
      block_ = checked_size(tiff_field<std::uint32_t>(tiff_, TIFFTAG_TILELENGTH),
                            tiff_field<std::uint32_t>(tiff_, TIFFTAG_TILEWIDTH));
    } else {
      const auto strip_rows = static_cast<int>(std::clamp<std::uint32_t>(
          tiff_field<std::uint32_t>(tiff_, TIFFTAG_ROWSPERSTRIP), 1, layout_.size.height));
      // Whole strips decode faster, but some files are one huge strip.
      constexpr std::uint64_t kLargeStripBytes = 4'000'000;
      by_rows_ = planes_ == 1 && TIFFStripSize64(tiff_) > kLargeStripBytes;
      if (!by_rows_) block_.height = strip_rows;
    }
    row_bytes_ =
        divide_up(std::int64_t{block_.width} * (layout_.bands / planes_) * encoding_.bits, 8);
    layout_.codec_bytes = joined_bytes() + planes_ * plane_bytes();
    if (static_cast<std::uint64_t>(layout_.codec_bytes) > kMostTiffBlockBytes) {
      throw BadImage("TIFF with strips or tiles of more than 2 GB");
    }
  }

  void read_block(int plane, std::uint32_t top, std::uint32_t left, int rows, std::uint8_t* out) {
    if (pages_.size() > 1 && TIFFSetSubDirectory(tiff_, pages_[plane]) == 0) refuse_tiff_pixels();
    const auto sample = static_cast<std::uint16_t>(pages_.size() > 1 ? 0 : plane);
    bool whole = false;
    if (by_rows_) {
      whole = TIFFScanlineSize(tiff_) == row_bytes_ && TIFFReadScanline(tiff_, out, top, 0) == 1;
    } else if (TIFFIsTiled(tiff_) != 0) {
      whole = TIFFReadEncodedTile(tiff_, TIFFComputeTile(tiff_, left, top, 0, sample), out,
                                  plane_bytes()) == plane_bytes();
    } else {
      whole = TIFFReadEncodedStrip(tiff_, TIFFComputeStrip(tiff_, top, sample), out,
                                   rows * row_bytes_) == rows * row_bytes_;
    }
    if (!whole) refuse_tiff_pixels();
  }

  // `row` is in the first plane.
  const void* join(const std::uint8_t* row, int count, std::uint8_t* joined) const {
    if (planes_ == 1 && !inverted_ && layout_.type != SampleType::f32) return row;
    switch (layout_.type) {
      case SampleType::u8:
        return join_as(row, count, joined);
      case SampleType::u16:
        return join_as(row, count, reinterpret_cast<std::uint16_t*>(joined));
      default:
        return join_as(row, count, reinterpret_cast<float*>(joined));
    }
  }

  template <class Sample>
  const void* join_as(const std::uint8_t* row, int count, Sample* joined) const {
    Sample* out = joined;
    for (std::size_t x = 0; x < static_cast<std::size_t>(count); ++x) {
      for (int band = 0; band < layout_.bands; ++band) {
        const float value = planes_ == 1 ? encoding_.read(row, x * layout_.bands + band)
                                         : encoding_.read(row + band * plane_bytes(), x);
        *out++ =
            static_cast<Sample>(inverted_ && band != layout_.alpha ? layout_.top - value : value);
      }
    }
    return joined;
  }

  TIFF* tiff_;
  const std::vector<toff_t>& pages_;
  Encoding encoding_;
  bool inverted_;
  RasterLayout layout_;
  int planes_ = 1;
  bool by_rows_ = false;
  ImageSize block_;
  std::int64_t row_bytes_ = 0;  // of one plane of a block
};

}  // namespace

void refuse_tiff_pixels() {
  throw BadImage("damaged or cut-off TIFF: its pixels cannot be decoded");
}

bool has_plain_samples(TIFF* tiff) {
  return photometric_of(tiff) <= PHOTOMETRIC_RGB && encoding_of(tiff) != nullptr;
}

void read_plain_samples(TIFF* tiff, const std::vector<toff_t>& pages, Raster& raster) {
  SampleReader(tiff, pages).read(raster);
}

}  // namespace flatout::inline image
