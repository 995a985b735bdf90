#include "backend/cpu/simd/int8.h"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "backend/cpu/simd/targets.h"
#include "backend/cpu/simd/tiles.h"
#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/int8.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::Rebind<std::int32_t, Floats>;
using Quads = hn::Vec<Integers>;

// sum + the four products in each lane.
template <bool kVnni>
HWY_INLINE Quads add_quads(Quads sum, Quads x, Quads weights) {
  const Integers integers;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // As assembly, because a target of its own would compile all the other kernels once more.
  if constexpr (kVnni && kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
    return sum;
  } else if constexpr (kVnni) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weights.raw));
    return sum;
  }
#endif
#if HWY_TARGET == HWY_SCALAR
  for (int shift = 24; shift >= 0; shift -= 8) {
    const Quads byte = hn::And(hn::ShiftRightSame(x, 24 - shift), hn::Set(integers, 0xff));
    sum = hn::Add(sum, hn::Mul(byte, hn::ShiftRight<24>(hn::ShiftLeftSame(weights, shift))));
  }
  return sum;
#else
  const hn::Repartition<std::int16_t, Integers> halves;
  const hn::Repartition<std::uint16_t, Integers> unsigned_halves;
  const auto pairs = hn::BitCast(halves, weights);
  Quads spill = hn::Zero(integers);
  Quads products = hn::ReorderWidenMulAccumulate(
      integers, hn::And(hn::BitCast(halves, x), hn::Set(halves, 0xff)),
      hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::Zero(integers), spill);
  products = hn::ReorderWidenMulAccumulate(
      integers, hn::BitCast(halves, hn::ShiftRight<8>(hn::BitCast(unsigned_halves, x))),
      hn::ShiftRight<8>(pairs), products, spill);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(products, spill));
#endif
}

HWY_INLINE bool has_vnni() {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  static const bool kHas = [] {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    __get_cpuid_count(7, kLanes == 16 ? 0 : 1, &a, &b, &c, &d);
    return (kLanes == 16 ? c & bit_AVX512VNNI : a & bit_AVXVNNI) != 0;
  }();
  return kHas && uses_vnni();
#else
  return false;
#endif
}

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

// `ahead` is read a line for each step of the depth.
template <int kVectors, bool kVnni>
HWY_NOINLINE void multiply_tile(const Int8Block& block, const std::uint8_t* const* sources,
                                const std::int8_t* panel, const std::int32_t* starts,
                                const std::int8_t* ahead, std::int32_t* results) {
  constexpr int kStep = kVectors * kLanes * kQuad;
  Quads sums[kTileRows][kVectors];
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
        across[column] =
            Whole().load(reinterpret_cast<const std::int32_t*>(panel) + column * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < kTileRows; ++row) {
        std::int32_t quad = 0;
        std::memcpy(&quad, rows[row] + at, kQuad);
        const Quads down = hn::Set(Integers(), quad);
#pragma GCC unroll 4
        for (int column = 0; column < kVectors; ++column)
          sums[row][column] = add_quads<kVnni>(sums[row][column], down, across[column]);
      }
      panel += kStep;
    } while ((at += kQuad) < start + length);
    start += stride;
  } while (--segments > 0);
#pragma GCC unroll 24
  for (int i = 0; i < kTileRows * kVectors; ++i) {
    Whole().store(sums[i / kVectors][i % kVectors],
                  results + i / kVectors * kPanelWidth + i % kVectors * kLanes);
  }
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
    floor = floor_of(block.activation) + zero;
    ceiling = ceiling_of(block.activation) * bias_factor + zero;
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

}  // namespace

void multiply_int8(const Int8Block& block) {
  HWY_ALIGN std::int32_t sums[kTileRows * kPanelWidth];
  const Ending ending(block);
  const std::int64_t quads = block.segments * block.segment_quads;
  const std::int8_t* ahead = block.panels + round_up(block.filters, kLanes) * quads * kQuad;
  std::int64_t ahead_left = block.next_bytes;
  const bool vnni = has_vnni();
  const bool bytes = block.byte_residual != nullptr;
  for (int row = 0; row < block.rows; row += kTileRows) {
    const Range rows{row, std::min(block.rows, row + kTileRows)};
    const bool usual = rows.size() == kTileRows && block.y == nullptr && block.residual == nullptr;
    const auto end = usual ? (bytes ? finish<true, true> : finish<true, false>)
                           : (bytes ? finish<false, true> : finish<false, false>);
    for (std::int64_t first = 0; first < block.filters; first += kPanelWidth) {
      const Range filters{first, std::min(block.filters, first + kPanelWidth)};
      const std::int8_t* panel = block.panels + first * quads * kQuad;
      const bool asks = ahead_left >= quads * kPanelWidth;
      for (std::int64_t touched = rows.begin; usual && touched < rows.end; ++touched) {
        __builtin_prefetch(block.byte_y + touched * block.y_stride + first);
        if (bytes) __builtin_prefetch(block.byte_residual + touched * block.y_stride + first);
      }
      with_constant<kTileVectors>(divide_up(filters.size(), kLanes), [&](auto vectors) HWY_ATTR {
        (vnni ? multiply_tile<vectors, true>
              : multiply_tile<vectors, false>)(block, block.sources + row, panel,
                                               block.starts + first, asks ? ahead : panel, sums);
      });
      if (asks) {
        ahead += quads * kPanelWidth;
        ahead_left -= quads * kPanelWidth;
      }
      end(block, ending, sums, rows, filters);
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

HWY_EXPORT(multiply_int8);
HWY_EXPORT(quantize);
HWY_EXPORT(dequantize);
HWY_EXPORT(raise_to);

bool& uses_vnni() {
  static bool uses = true;
  return uses;
}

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
