// The two ways to the sums of an int8 tile. Highway includes this once for each target.
#if defined(FLATOUT_CPU_INT8_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_INT8_TILES_INL
#undef FLATOUT_CPU_INT8_TILES_INL
#else
#define FLATOUT_CPU_INT8_TILES_INL
#endif

#include <algorithm>

#include "backend/cpu/simd/int8.h"
#include "backend/cpu/simd/lanes-inl.h"
#include "backend/cpu/simd/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

using Integers = hn::Rebind<std::int32_t, Floats>;
using Quads = hn::Vec<Integers>;

// The four bytes at `from` in every lane.
HWY_INLINE Quads splat_lane(const void* from) {
  std::int32_t lane = 0;
  std::memcpy(&lane, from, sizeof lane);
  return hn::Set(Integers(), lane);
}

HWY_INLINE Quads load_lanes(const void* from) {
  return Whole().load(static_cast<const std::int32_t*>(from));
}

// sum + the four products in each lane. As assembly, because a target of its own would compile all
// the other kernels once more.
HWY_INLINE Quads add_quads(Quads sum, [[maybe_unused]] Quads x, [[maybe_unused]] Quads weights) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weights.raw));
#endif
  return sum;
}

template <int kVectors>
using TileSums = Quads[kTileRows][kVectors];

template <int kVectors>
HWY_INLINE void store_sums(const TileSums<kVectors>& sums, std::int32_t* results) {
#pragma GCC unroll 24
  for (int i = 0; i < kTileRows * kVectors; ++i) {
    Whole().store(sums[i / kVectors][i % kVectors],
                  results + i / kVectors * kPanelWidth + i % kVectors * kLanes);
  }
}

// Without this, GCC moves a later cast of the sum into the loop, and runs out of registers there.
HWY_INLINE void hide_origin([[maybe_unused]] Quads& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm volatile("" : "+v"(sum.raw));
#endif
}

// `ahead` is read a line for each step of the depth. end(sums) gets them in their registers.
template <int kVectors, class End>
HWY_NOINLINE HWY_FLATTEN void multiply_bytes(const Int8Block& block,
                                             const std::uint8_t* const* sources,
                                             const std::int8_t* panel, const std::int32_t* starts,
                                             const std::int8_t* ahead, const End& end) {
  constexpr int kStep = kVectors * kLanes * kQuad;
  TileSums<kVectors> sums;
  const std::uint8_t* rows[kTileRows];
#pragma GCC unroll 24
  for (int i = 0; i < kTileRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = Whole().load(starts + i % kVectors * kLanes);
    rows[i / kVectors] = sources[i / kVectors];
  }
  const std::int64_t length = block.segment_quads * kQuad;
  const std::int64_t stride = block.segment_stride;
  std::int64_t start = 0;
  int segments = block.segments;
  do {
    std::int64_t at = start;
    do {
      __builtin_prefetch(ahead, 0, 2);
      ahead += kPanelWidth;
      Quads across[kVectors];
#pragma GCC unroll 4
      for (int column = 0; column < kVectors; ++column)
        across[column] = load_lanes(panel + column * kLanes * kQuad);
#pragma GCC unroll 6
      for (int row = 0; row < kTileRows; ++row) {
        const Quads down = splat_lane(rows[row] + at);
#pragma GCC unroll 4
        for (int column = 0; column < kVectors; ++column)
          sums[row][column] = add_quads(sums[row][column], down, across[column]);
      }
      panel += kStep;
    } while ((at += kQuad) < start + length);
    start += stride;
  } while (--segments > 0);
#pragma GCC unroll 24
  for (int i = 0; i < kTileRows * kVectors; ++i) hide_origin(sums[i / kVectors][i % kVectors]);
  end(sums);
}

// In each lane, (a + b) . (c + d) for pairs of 16-bit words.
HWY_INLINE Quads dot_of_sums(Quads a, Quads b, Quads c, Quads d) {
#if HWY_TARGET == HWY_SCALAR
  const auto low = [](Quads pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  const auto high = [](Quads pair) { return hn::ShiftRight<16>(pair); };
  return (low(a) + low(b)) * (low(c) + low(d)) + (high(a) + high(b)) * (high(c) + high(d));
#else
  const hn::Repartition<std::int16_t, Integers> words;
  Quads spill = hn::Zero(Integers());
  const Quads products = hn::ReorderWidenMulAccumulate(
      Integers(), hn::Add(hn::BitCast(words, a), hn::BitCast(words, b)),
      hn::Add(hn::BitCast(words, c), hn::BitCast(words, d)), hn::Zero(Integers()), spill);
  return hn::RearrangeToOddPlusEven(products, spill);
#endif
}

// With hn::Add, GCC copies each sum to another register at every step, which costs a tenth.
HWY_INLINE void add_in_place(Quads& sum, Quads more) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(more.raw));
#else
  sum = hn::Add(sum, more);
#endif
}

// A tile's rows as 16-bit words, each with the sum of its products with itself.
class WordRows {
 public:
  explicit WordRows(const Int8Block& block)
      : words_(block.words),
        depth_(block.segments * block.segment_quads * kQuad),
        stride_(words_in_row(depth_)) {
    for (int row = 0; row < kTileRows; ++row)
      std::fill(words_ + row * stride_ + depth_, words_ + (row + 1) * stride_, 0);
  }

  HWY_NOINLINE void read(const Int8Block& block, const std::uint8_t* const* sources) {
    const std::int64_t length = block.segment_quads * kQuad;
    for (int row = 0; row < kTileRows; ++row) {
      for (int segment = 0; segment < block.segments; ++segment) {
        widen(sources[row] + segment * block.segment_stride, length,
              words_ + row * stride_ + segment * length);
      }
    }
    for (int row = 0; row < kTileRows; ++row) own_[row] = own_products(words_ + row * stride_);
  }

  // Half of the rows at a time: the weights take twice the registers, and the sums two more.
  template <int kVectors>
  HWY_NOINLINE void multiply(int first_row, const std::int8_t* panel, const std::int32_t* starts,
                             std::int32_t* results) const {
    constexpr int kPairBytes = kVectors * kLanes * kQuad;
    Quads sums[kRows][kVectors];
#pragma GCC unroll 12
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = hn::Sub(Whole().load(starts + i % kVectors * kLanes),
                                                 splat_lane(own_ + first_row + i / kVectors));
    }
    const std::int64_t stride = stride_;
    const std::int16_t* x = words_ + first_row * stride;
    const std::int16_t* end = x + depth_;
    do {
      Quads front[kVectors];
      Quads back[kVectors];
#pragma GCC unroll 4
      for (int column = 0; column < kVectors; ++column) {
        front[column] = load_lanes(panel + column * kLanes * kQuad);
        back[column] = load_lanes(panel + kPairBytes + column * kLanes * kQuad);
      }
#pragma GCC unroll 3
      for (int row = 0; row < kRows; ++row) {
        const Quads x_front = splat_lane(x + row * stride);
        const Quads x_back = splat_lane(x + row * stride + 2);
#pragma GCC unroll 4
        for (int column = 0; column < kVectors; ++column) {
          add_in_place(sums[row][column],
                       dot_of_sums(x_front, back[column], x_back, front[column]));
        }
      }
      panel += 2 * kPairBytes;
    } while ((x += kQuad) < end);
#pragma GCC unroll 12
    for (int i = 0; i < kRows * kVectors; ++i) {
      Whole().store(sums[i / kVectors][i % kVectors],
                    results + (first_row + i / kVectors) * kPanelWidth + i % kVectors * kLanes);
    }
  }

  static constexpr int kRows = kTileRows / 2;

 private:
  static HWY_INLINE void widen(const std::uint8_t* from, std::int64_t count, std::int16_t* to) {
    std::int64_t at = 0;
    const auto widen_by = [&](auto words) HWY_ATTR {
      const auto lanes = static_cast<std::int64_t>(hn::Lanes(words));
      const hn::Rebind<std::uint8_t, decltype(words)> bytes;
      for (; at + lanes <= count; at += lanes)
        hn::StoreU(hn::PromoteTo(words, hn::LoadU(bytes, from + at)), words, to + at);
    };
    widen_by(hn::ScalableTag<std::int16_t>());
    widen_by(hn::CappedTag<std::int16_t, kQuad>());
  }

  HWY_INLINE std::int32_t own_products(const std::int16_t* row) const {
    const Quads none = hn::Zero(Integers());
    Quads sum = none;
    for (std::int64_t at = 0; at < depth_; at += std::max(2 * kLanes, kQuad))
      sum = hn::Add(sum, dot_of_sums(load_lanes(row + at), none, load_lanes(row + at + 2), none));
    // The odd lanes straddle two quads.
    const auto odd = hn::TestBit(hn::Iota(Integers(), 0), hn::Set(Integers(), 1));
    return hn::GetLane(hn::SumOfLanes(Integers(), hn::IfThenZeroElse(odd, sum)));
  }

  std::int16_t* words_;
  std::int64_t depth_;
  std::int64_t stride_;
  std::int32_t own_[kTileRows] = {};
};

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
