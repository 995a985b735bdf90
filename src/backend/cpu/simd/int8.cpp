#include "backend/cpu/simd/int8.h"

#include <algorithm>
#include <optional>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "backend/cpu/simd/tiles.h"
#include "base/arithmetic.h"
#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/int8.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/int8_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

template <class Lanes>
HWY_INLINE Vector load_bytes(const std::uint8_t* from, Lanes lanes) {
  return hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), lanes.load(from)));
}

// The values lie from 0 to 255.
template <class Lanes>
HWY_INLINE void store_bytes(Vector values, std::uint8_t* to, Lanes lanes) {
#if HWY_TARGET == HWY_AVX3
  lanes.store(hn::Vec128<std::uint8_t>{_mm512_maskz_cvtepi32_epi8(
                  0xffff, _mm512_maskz_cvtps_epi32(0xffff, values.raw))},
              to);
#else
  lanes.store(hn::DemoteTo(hn::Rebind<std::uint8_t, Floats>(), hn::NearestInt(values)), to);
#endif
}

// Everything is scaled beforehand to the units of y, which leaves a multiply-add for each term.
struct Ending {
  float sum_factor;
  float bias_factor;
  float residual_factor;
  float offset;
  float floor;
  float ceiling;

  explicit Ending(const Int8Block& block) {
    const auto zero = static_cast<float>(block.y_grid.zero);
    bias_factor = 1 / block.y_grid.scale;
    sum_factor = block.x_scale * bias_factor;
    const ByteGrid residual = block.byte_residual != nullptr ? block.residual_grid : ByteGrid();
    residual_factor = residual.scale * bias_factor;
    offset = zero - residual_factor * static_cast<float>(residual.zero);
    floor = floor_of(block.clamp) + zero;
    ceiling = ceiling_of(block.clamp) * bias_factor + zero;
    if (block.byte_y == nullptr) return;
    floor = std::max(floor, 0.0F);
    ceiling = std::min(ceiling, 255.0F);
  }
};

// With kUsual, the tile is whole and neither y nor any residual is fp32.
template <bool kUsual, bool kByteResidual>
HWY_NOINLINE HWY_FLATTEN void finish(const Int8Block& given, const Ending& ending,
                                     const std::int32_t* sums, Range rows, Range filters) {
  // Copies, because stores of bytes may alias anything and would force reloads.
  const Int8Block block = given;
  const Ending e = ending;
  for_each_vector(filters.size(), [&](std::int64_t column, auto lanes) HWY_ATTR {
    const std::int64_t k = filters.begin + column;
    const Vector factor = hn::Mul(Whole().load(block.steps + k), splat(e.sum_factor));
    const Vector bias = block.bias != nullptr ? lanes.load(block.bias + k) : zero();
    const Vector offset = hn::MulAdd(bias, splat(e.bias_factor), splat(e.offset));
    const std::int64_t count = kUsual ? kTileRows : rows.size();
#pragma GCC unroll 6
    for (int row = 0; row < count; ++row) {
      const std::int64_t at = (rows.begin + row) * block.y_stride + k;
      const Quads sum = Whole().load(sums + row * kPanelWidth + column);
      Vector value = hn::MulAdd(hn::ConvertTo(Floats(), sum), factor, offset);
      if (kByteResidual) {
        value = hn::MulAdd(load_bytes(block.byte_residual + at, lanes), splat(e.residual_factor),
                           value);
      } else if (!kUsual && block.residual != nullptr) {
        value = hn::MulAdd(lanes.load(block.residual + at), splat(e.residual_factor), value);
      }
      value = clip(value, e.floor, e.ceiling);
      kUsual || block.byte_y != nullptr ? store_bytes(value, block.byte_y + at, lanes)
                                        : lanes.store(value, block.y + at);
    }
  });
}

// Stores a row of a whole panel. Whatever lies outside 0 to 255 is clipped.
HWY_INLINE void store_saturated(const Vector (&values)[kTileVectors], std::uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  const auto words = [&](int first) HWY_ATTR {
    return _mm512_packs_epi32(_mm512_maskz_cvtps_epi32(0xffff, values[first].raw),
                              _mm512_maskz_cvtps_epi32(0xffff, values[first + 1].raw));
  };
  // Packing works within each quarter of the registers.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(
      to, _mm512_maskz_permutexvar_epi32(0xffff, order, _mm512_packus_epi16(words(0), words(2))));
#else
  for (int column = 0; column < kTileVectors; ++column)
    store_bytes(clip(values[column], 0, 255), to + column * kLanes, Whole());
#endif
}

// For a whole tile of bytes that are clipped only by their range, as most are. It works on the sums
// in their registers, which matters where filters are short.
template <bool kResidual>
struct QuickFinish {
  const Int8Block& block;
  const Ending& ending;
  std::int64_t first_row;
  std::int64_t first_filter;

  HWY_INLINE void operator()(const TileSums<kTileVectors>& sums) const {
    Vector values[kTileRows][kTileVectors];
#pragma GCC unroll 4
    for (int column = 0; column < kTileVectors; ++column) {
      const std::int64_t k = first_filter + column * kLanes;
      const Vector factor = hn::Mul(Whole().load(block.steps + k), splat(ending.sum_factor));
      const Vector bias = block.bias != nullptr ? Whole().load(block.bias + k) : zero();
      const Vector offset = hn::MulAdd(bias, splat(ending.bias_factor), splat(ending.offset));
#pragma GCC unroll 6
      for (int row = 0; row < kTileRows; ++row) {
        values[row][column] =
            hn::MulAdd(hn::ConvertTo(Floats(), sums[row][column]), factor, offset);
      }
    }
    const std::int64_t stride = block.y_stride;
    const std::uint8_t* residual = block.byte_residual;
    std::uint8_t* y = block.byte_y;
    const Vector residual_factor = splat(ending.residual_factor);
    std::int64_t at = first_row * stride + first_filter;
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row, at += stride) {
#pragma GCC unroll 4
      for (int column = 0; column < (kResidual ? kTileVectors : 0); ++column) {
        values[row][column] = hn::MulAdd(load_bytes(residual + at + column * kLanes, Whole()),
                                         residual_factor, values[row][column]);
      }
      store_saturated(values[row], y + at);
    }
  }
};

}  // namespace

bool has_vnni() {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __get_cpuid_count(7, kLanes == 16 ? 0 : 1, &a, &b, &c, &d);
  return (kLanes == 16 ? c & bit_AVX512VNNI : a & bit_AVXVNNI) != 0;
#else
  return false;
#endif
}

void multiply_int8(const Int8Block& block) {
  HWY_ALIGN std::int32_t sums[kTileRows * kPanelWidth];
  const Ending ending(block);
  const std::int64_t quads = block.segments * block.segment_quads;
  const std::int64_t filter_bytes = quads * kQuad * (block.words != nullptr ? 2 : 1);
  const std::int8_t* ahead = block.panels + round_up(block.filters, kLanes) * filter_bytes;
  std::int64_t ahead_left = block.next_bytes;
  std::optional<WordRows> words;
  if (block.words != nullptr) words.emplace(block);
  const bool bytes = block.byte_residual != nullptr;
  const bool is_quick = !words && ending.floor == 0 && ending.ceiling == 255;
  for (int row = 0; row < block.rows; row += kTileRows) {
    const Range rows{row, std::min(block.rows, row + kTileRows)};
    const bool usual = rows.size() == kTileRows && block.y == nullptr && block.residual == nullptr;
    const auto end = usual ? (bytes ? finish<true, true> : finish<true, false>)
                           : (bytes ? finish<false, true> : finish<false, false>);
    if (words) words->read(block, block.sources + row);
    for (std::int64_t first = 0; first < block.filters; first += kPanelWidth) {
      const Range filters{first, std::min(block.filters, first + kPanelWidth)};
      const std::int8_t* panel = block.panels + first * filter_bytes;
      const bool asks = ahead_left >= quads * kPanelWidth;
      for (std::int64_t touched = rows.begin; usual && touched < rows.end; ++touched) {
        __builtin_prefetch(block.byte_y + touched * block.y_stride + first);
        if (bytes) __builtin_prefetch(block.byte_residual + touched * block.y_stride + first);
      }
      const std::int32_t* starts = block.starts + first;
      const auto multiply = [&](auto vectors, const auto& then) HWY_ATTR {
        multiply_bytes<vectors>(block, block.sources + row, panel, starts, asks ? ahead : panel,
                                then);
      };
      if (constexpr std::integral_constant<int, kTileVectors> kAll;
          is_quick && usual && filters.size() == kPanelWidth) {
        bytes ? multiply(kAll, QuickFinish<true>{block, ending, row, first})
              : multiply(kAll, QuickFinish<false>{block, ending, row, first});
      } else {
        with_constant<kTileVectors>(divide_up(filters.size(), kLanes), [&](auto vectors) HWY_ATTR {
          if (!words)
            return multiply(vectors, [&](const auto& tile) HWY_ATTR { store_sums(tile, sums); });
          for (int part = 0; part < rows.size(); part += WordRows::kRows)
            words->multiply<vectors>(part, panel, starts, sums);
        });
        end(block, ending, sums, rows, filters);
      }
      if (asks) {
        ahead += quads * kPanelWidth;
        ahead_left -= quads * kPanelWidth;
      }
    }
  }
}

void quantize(const float* from, ByteGrid grid, std::int64_t count, std::uint8_t* to) {
  const Vector factor = splat(1 / grid.scale);
  const Vector offset = splat(static_cast<float>(grid.zero));
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector value = hn::MulAdd(lanes.load(from + at), factor, offset);
    store_bytes(hn::Min(hn::IfThenElseZero(hn::Gt(value, zero()), value), splat(255)), to + at,
                lanes);
  });
}

void dequantize(const std::uint8_t* from, ByteGrid grid, std::int64_t count, float* to) {
  const Vector offset = splat(static_cast<float>(grid.zero));
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    lanes.store(hn::Mul(hn::Sub(load_bytes(from + at, lanes), offset), splat(grid.scale)), to + at);
  });
}

void raise_to(const std::uint8_t* from, std::int64_t count, std::uint8_t* to) {
  const hn::ScalableTag<std::uint8_t> bytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(bytes));
  std::int64_t at = 0;
  for (; at + lanes <= count; at += lanes)
    hn::StoreU(hn::Max(hn::LoadU(bytes, from + at), hn::LoadU(bytes, to + at)), bytes, to + at);
  for (; at < count; ++at) to[at] = std::max(to[at], from[at]);
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(has_vnni);
HWY_EXPORT(multiply_int8);
HWY_EXPORT(quantize);
HWY_EXPORT(dequantize);
HWY_EXPORT(raise_to);

bool& uses_vnni() {
  static bool uses = true;
  return uses;
}

bool has_vnni() { return uses_vnni() && HWY_DYNAMIC_DISPATCH(has_vnni)(); }

void multiply_int8(const Int8Block& block) { HWY_DYNAMIC_DISPATCH(multiply_int8)(block); }

void quantize(const float* from, ByteGrid grid, std::int64_t count, std::uint8_t* to) {
  HWY_DYNAMIC_DISPATCH(quantize)(from, grid, count, to);
}

void dequantize(const std::uint8_t* from, ByteGrid grid, std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(dequantize)(from, grid, count, to);
}

void raise_to(const std::uint8_t* from, std::int64_t count, std::uint8_t* to) {
  HWY_DYNAMIC_DISPATCH(raise_to)(from, count, to);
}

}  // namespace flatout::cpu
#endif
