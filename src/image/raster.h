#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "image/image.h"
#include "image/image_memory.h"
#include "image/pixel_rule.h"

namespace flatout::inline image {

constexpr int kMostBands = 1024;
// Floating-point samples of this size or more stand for "no data", as NaN does, and become black.
constexpr float kNoData = 1e30F;

enum class SampleType : std::uint8_t { u8, u16, f32 };

// A survey measures more, and refuses no image for what the rule leaves open.
enum class Scrutiny : std::uint8_t { usual, survey };

// What a codec delivers: pixels of `bands` samples each, in the machine's byte order.
struct RasterLayout {
  ImageSize size;
  int colours = 3;  // the leading bands that are grey (1) or RGB (3)
  int bands = colours;
  int alpha = -1;  // the band that the file calls so
  SampleType type = SampleType::u8;
  float top = 255;               // white and opaque, by the file's type: 1 for floating point
  std::int64_t codec_bytes = 0;  // the codec's own memory, with its scratch
  bool premultiplied = false;
  bool is_tiff = false;    // whose writers often call any fourth band alpha
  bool unnamed = false;    // the file does not say that its three bands are RGB
  bool truncated = false;  // the legacy rule takes these samples' high byte, without rounding
};

// The least and the greatest of some values. NaN is passed over.
struct Extent {
  float least = std::numeric_limits<float>::infinity();
  float most = -std::numeric_limits<float>::infinity();

  void add(float value) {
    if (value < least) least = value;
    if (value > most) most = value;
  }
  void add(const Extent& other) {
    if (other.least > other.most) return;
    add(other.least);
    add(other.most);
  }
  bool varies() const { return least < most; }
};

// What an image's samples were like before the rule was applied.
struct SampleFindings {
  RasterLayout layout;
  Extent values;             // of the bands that are shown, if they are wider than 8 bits
  Extent alpha;              // unless that band is shown
  bool spare_bands = false;  // a band that varies is neither shown nor alpha

  // Only in a survey:
  bool colours_vary = false;
  double soft_share = 0;  // of the pixels, that are neither clear nor opaque
  Extent steady;          // `values` without lone pixels that stand out
  Extent inner;           // `steady` without its least and its greatest value

  bool is_deep() const { return layout.type != SampleType::u8; }
};

[[noreturn]] void refuse_band(int wanted, int bands);

// Takes a codec's samples in any order, and makes 8-bit grey or RGB of them by a rule. It stores
// only the result, so an image never has to fit in memory as its file describes it.
class Raster {
 public:
  Raster(PixelRule rule, Scrutiny scrutiny);

  const PixelRule& rule() const { return rule_; }

  // Claims the memory, which may mean waiting for other threads. Throws BadImage.
  void start(const RasterLayout& layout);
  // For the codec, after `start`.
  std::uint8_t* scratch(std::size_t bytes) { return scratch_.reset(bytes); }
  // `count` pixels of row `y`, for every `step`th column from `left` on. Each is given once.
  void put(const void* samples, int y, int left, int count, int step = 1);
  void put_row(const void* samples, int y) { put(samples, y, 0, found_.layout.size.width); }
  // Smaller than the layout says if memory is short. Throws BadImage.
  ImageView finish();
  const SampleFindings& findings() const { return found_; }
  std::int64_t bytes() const { return bytes_; }

  // Gives up the pixels if they are large.
  void release();

 private:
  void choose_bands();
  void reserve();
  template <class Sample>
  void measure(const Sample* samples, int count);
  template <class Sample>
  void survey(const Sample* samples, int count);
  template <class Sample>
  const std::uint8_t* to_levels(const Sample* samples, int count);
  void store(const std::uint8_t* levels, int y, int left, int count, int step);
  void average_sums();
  void conclude();
  void check_range() const;

  PixelRule rule_;
  bool surveying_;
  SampleFindings found_;
  std::vector<int> kept_;  // the bands that are shown, and then alpha if it is used
  int shown_ = 0;
  bool is_copy_ = false;         // samples are levels already
  std::vector<Extent> extents_;  // by band
  std::int64_t soft_pixels_ = 0;
  int reduction_ = 1;
  std::int64_t bytes_ = 0;
  Canvas image_;  // with a channel for each kept band; of 16-bit sums while it is being reduced

  MemoryClaim claim_{MemoryClaim::For::pixels};
  Buffer pixels_;
  Buffer levels_;
  Buffer scratch_;
};

}  // namespace flatout::inline image
