#include "image/simd/resample.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"

// The kernels use vectors of a known size of at most 256 bits.
#define FLATOUT_WITHOUT_AVX512
#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/simd/resample.cpp"
#include <hwy/foreach_target.h>
//
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace flatout::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int16_t;
using std::int32_t;
using std::size_t;
using std::uint8_t;

constexpr int32_t kExactHalf = 1 << (kExactWeightBits - 1);

template <class Tag>
HWY_INLINE auto load_widened(Tag tag, const uint8_t* bytes) {
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint8_t, Tag>(), bytes));
}

// Writes `count` values, each the weighted sum of `taps` bytes that lie `step` apart.
template <size_t kMostLanes>
HWY_INLINE void filter_exactly(const uint8_t* in, std::ptrdiff_t step, const int32_t* weights,
                               int taps, uint8_t* out, size_t count) {
  const hn::CappedTag<int32_t, kMostLanes> sums;
  const hn::Rebind<uint8_t, decltype(sums)> bytes;
  const size_t lanes = hn::Lanes(sums);
  for (size_t x = 0; x < count; x += lanes) {
    auto sum = hn::Set(sums, kExactHalf);
    for (int tap = 0; tap < taps; ++tap) {
      const auto pixels = load_widened(sums, in + x + tap * step);
      sum = hn::Add(sum, hn::Mul(pixels, hn::Set(sums, weights[tap])));
    }
    const auto result = hn::DemoteTo(bytes, hn::ShiftRight<kExactWeightBits>(sum));
    if (x + lanes <= count) {
      hn::StoreU(result, bytes, out + x);
    } else {
      std::array<uint8_t, kMostLanes> tail{};
      hn::StoreU(result, bytes, tail.data());
      std::memcpy(out + x, tail.data(), count - x);
    }
  }
}

template <size_t kChannels>
void filter_pixels_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to) {
  for (int y = 0; y < to.height; ++y) {
    const uint8_t* in = from.row(y);
    uint8_t* out = to.row(y);
    for (size_t x = 0; x < taps.first.size(); ++x) {
      filter_exactly<4>(in + taps.first[x] * kChannels, kChannels, &taps.weights[x * taps.count],
                        taps.count, out + x * kChannels, kChannels);
    }
  }
}

// The quick resize works on bands of as many output rows as a vector has lanes. After the vertical
// pass a band is transposed, so that the horizontal pass also adds whole vectors, whatever the
// channels. Values have 7 fraction bits on entry, and each pass loses one.
using Words = hn::CappedTag<int16_t, 16>;
using Vector = hn::Vec<Words>;
constexpr Words kWords;
constexpr size_t kBand = hn::MaxLanes(kWords);
constexpr size_t kBlock = std::min<size_t>(kBand, 8);
constexpr size_t kUnrolled = 4 * kBand;
static_assert(kUnrolled <= kPixelSlack);
constexpr size_t kCacheLine = 64;

HWY_INLINE Vector add_product(Vector sum, Vector values, Vector weight) {
#if HWY_TARGET == HWY_SCALAR
  // Highway's one-lane fallback does not round as its vector versions do.
  const int product = (hn::GetLane(values) * hn::GetLane(weight) + (1 << 14)) >> 15;
  return hn::Add(sum, hn::Set(kWords, static_cast<int16_t>(product)));
#else
  return hn::Add(sum, hn::MulFixedPoint15(values, weight));
#endif
}

void blend_rows(const uint8_t* in, std::ptrdiff_t stride, const int16_t* weights, int taps,
                size_t count, int16_t* HWY_RESTRICT out) {
  for (size_t x = 0; x < count; x += kUnrolled) {
    Vector sum0 = hn::Zero(kWords);
    Vector sum1 = sum0;
    Vector sum2 = sum0;
    Vector sum3 = sum0;
    for (int tap = 0; tap < taps; ++tap) {
      const uint8_t* row = in + x + tap * stride;
      const Vector weight = hn::Set(kWords, weights[tap]);
      sum0 = add_product(sum0, hn::ShiftLeft<7>(load_widened(kWords, row)), weight);
      sum1 = add_product(sum1, hn::ShiftLeft<7>(load_widened(kWords, row + kBand)), weight);
      sum2 = add_product(sum2, hn::ShiftLeft<7>(load_widened(kWords, row + 2 * kBand)), weight);
      sum3 = add_product(sum3, hn::ShiftLeft<7>(load_widened(kWords, row + 3 * kBand)), weight);
    }
    hn::StoreU(sum0, kWords, out + x);
    hn::StoreU(sum1, kWords, out + x + kBand);
    hn::StoreU(sum2, kWords, out + x + 2 * kBand);
    hn::StoreU(sum3, kWords, out + x + 3 * kBand);
  }
}

template <size_t kChannels>
void blend_columns(const int16_t* columns, const FastTaps& taps, int16_t* HWY_RESTRICT out) {
  const int16_t* weights = taps.weights.data();
  const int count = taps.count;
  for (const int first : taps.first) {
    const int16_t* in = columns + first * kChannels * kBand;
    std::array<Vector, kChannels> sums;
    sums.fill(hn::Set(kWords, 1 << 4));
    for (int tap = 0; tap < count; ++tap) {
      const Vector weight = hn::Set(kWords, *weights++);
#pragma GCC unroll 3
      for (Vector& sum : sums) {
        sum = add_product(sum, hn::LoadU(kWords, in), weight);
        in += kBand;
      }
    }
#pragma GCC unroll 3
    for (const Vector& sum : sums) {
      hn::StoreU(hn::ShiftRight<5>(sum), kWords, out);
      out += kBand;
    }
  }
}

using Block = std::array<Vector, kBlock>;

// Transposes 8 by 8 values in each 128 bits, by three perfect shuffles.
HWY_INLINE Block transposed(Block block) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const Block before = block;
#pragma GCC unroll 4
    for (size_t index = 0; index < 4; ++index) {
      block[2 * index] = hn::InterleaveLower(kWords, before[index], before[index + 4]);
      block[2 * index + 1] = hn::InterleaveUpper(kWords, before[index], before[index + 4]);
    }
  }
#endif
  return block;
}

// A block's vector holds 8 values of one row and, if it has room, of the row 8 further down.
HWY_INLINE Vector load_rows(const int16_t* row, [[maybe_unused]] size_t stride) {
#if HWY_MAX_BYTES >= 32
  const hn::Half<Words> half;
  return hn::Combine(kWords, hn::LoadU(half, row + kBlock * stride), hn::LoadU(half, row));
#else
  return hn::LoadU(kWords, row);
#endif
}

HWY_INLINE void store_rows(Vector values, uint8_t* row, [[maybe_unused]] size_t stride) {
  const hn::Rebind<uint8_t, Words> bytes;
  const auto narrow = hn::DemoteTo(bytes, values);
#if HWY_MAX_BYTES >= 32
  const hn::Half<decltype(bytes)> half;
  hn::StoreU(hn::LowerHalf(half, narrow), half, row);
  hn::StoreU(hn::UpperHalf(half, narrow), half, row + kBlock * stride);
#else
  hn::StoreU(narrow, bytes, row);
#endif
}

void rows_to_columns(const int16_t* rows, size_t stride, size_t count,
                     int16_t* HWY_RESTRICT columns) {
  for (size_t x = 0; x < count; x += kBlock) {
    Block block;
#pragma GCC unroll 8
    for (size_t y = 0; y < kBlock; ++y) block[y] = load_rows(rows + y * stride + x, stride);
    block = transposed(block);
#pragma GCC unroll 8
    for (size_t y = 0; y < kBlock; ++y) hn::StoreU(block[y], kWords, columns + (x + y) * kBand);
  }
}

void columns_to_rows(const int16_t* columns, size_t count, uint8_t* HWY_RESTRICT rows,
                     size_t stride) {
  for (size_t x = 0; x < count; x += kBlock) {
    Block block;
#pragma GCC unroll 8
    for (size_t y = 0; y < kBlock; ++y) block[y] = hn::LoadU(kWords, columns + (x + y) * kBand);
    block = transposed(block);
#pragma GCC unroll 8
    for (size_t y = 0; y < kBlock; ++y) store_rows(block[y], rows + y * stride + x, stride);
  }
}

}  // namespace

void across_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to) {
  (from.channels == 1 ? filter_pixels_exactly<1> : filter_pixels_exactly<3>)(from, taps, to);
}

void down_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to) {
  for (int y = 0; y < to.height; ++y) {
    filter_exactly<8>(from.row(taps.first[y]), from.stride,
                      &taps.weights[static_cast<size_t>(y) * taps.count], taps.count, to.row(y),
                      to.row_bytes());
  }
}

void quickly(const ImageView& from, const FastTaps& down, const FastTaps& across, const Canvas& to,
             Buffer& scratch) {
  const size_t in_values = from.row_bytes();
  const size_t out_values = to.row_bytes();
  // An odd number of cache lines keeps a band's rows in different cache sets.
  const size_t stride =
      round_up(static_cast<std::int64_t>(std::max(in_values, out_values)), 64) + 32;
  const size_t band_values = stride * kBand;
  uint8_t* memory = scratch.reset(2 * band_values * sizeof(int16_t) + kCacheLine);
  memory += -reinterpret_cast<std::uintptr_t>(memory) % kCacheLine;
  auto* front = reinterpret_cast<int16_t*>(memory);
  int16_t* back = front + band_values;
  for (int top = 0; top < to.height; top += kBand) {
    const size_t rows = std::min<size_t>(kBand, to.height - top);
    for (size_t y = 0; y < rows; ++y) {
      blend_rows(from.row(down.first[top + y]), from.stride, &down.weights[(top + y) * down.count],
                 down.count, in_values, front + y * stride);
    }
    rows_to_columns(front, stride, in_values, back);
    (from.channels == 1 ? blend_columns<1> : blend_columns<3>)(back, across, front);
    if (rows == kBand && out_values % kBlock == 0) {
      columns_to_rows(front, out_values, to.row(top), to.stride);
      continue;
    }
    auto* padded = reinterpret_cast<uint8_t*>(back);
    columns_to_rows(front, out_values, padded, stride);
    for (size_t y = 0; y < rows; ++y) {
      std::memcpy(to.row(top + static_cast<int>(y)), padded + y * stride, out_values);
    }
  }
}

}  // namespace flatout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::inline image {

HWY_EXPORT(across_exactly);
HWY_EXPORT(down_exactly);
HWY_EXPORT(quickly);

void resample_across_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to) {
  HWY_DYNAMIC_DISPATCH(across_exactly)(from, taps, to);
}

void resample_down_exactly(const ImageView& from, const ExactTaps& taps, const Canvas& to) {
  HWY_DYNAMIC_DISPATCH(down_exactly)(from, taps, to);
}

void resample_quickly(const ImageView& from, const FastTaps& down, const FastTaps& across,
                      const Canvas& to, Buffer& scratch) {
  HWY_DYNAMIC_DISPATCH(quickly)(from, down, across, to, scratch);
}

}  // namespace flatout::inline image
#endif
