// What every vector kernel starts from. Highway includes this once for each target.
#if defined(FLATOUT_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_LANES_INL
#undef FLATOUT_CPU_LANES_INL
#else
#define FLATOUT_CPU_LANES_INL
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "ops/clamp.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));
constexpr int kLineFloats = 16;  // in a cache line

// A register tile's width: 12 sums fill 16 registers, and 24 fill 32. The scalar target takes the
// wide shape too, so that every machine tests it.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 ? 2 : 4;
constexpr int kPanelWidth = kTileVectors * kLanes;

// Calls body with `count`, from 1 to kMost, as a compile-time constant.
template <int kMost, class Body>
HWY_INLINE void with_constant(std::int64_t count, const Body& body) {
  if (count == kMost) {
    body(std::integral_constant<int, kMost>());
  } else if constexpr (kMost > 1) {
    with_constant<kMost - 1>(count, body);
  }
}

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector zero() { return hn::Zero(Floats()); }
HWY_INLINE float sum_of(Vector value) { return hn::GetLane(hn::SumOfLanes(Floats(), value)); }

// Unlike Max and Min, comparisons keep NaN on every target.
HWY_INLINE Vector apply_clamp(Vector value, Clamp clamp) {
  if (clamp == Clamp::none) return value;
  value = hn::IfThenZeroElse(hn::Lt(value, zero()), value);
  if (clamp == Clamp::relu) return value;
  return hn::IfThenElse(hn::Gt(value, splat(kRelu6Limit)), splat(kRelu6Limit), value);
}

constexpr float floor_of(Clamp clamp) { return clamp == Clamp::none ? -HUGE_VALF : 0; }
constexpr float ceiling_of(Clamp clamp) { return clamp == Clamp::relu6 ? kRelu6Limit : HUGE_VALF; }

// A clamp without a branch. For NaN, x86's Max and Min give their second operand.
HWY_INLINE Vector clip(Vector value, float floor, float ceiling) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Min(splat(ceiling), hn::Max(splat(floor), value));
#else
  value = hn::IfThenElse(hn::Lt(value, splat(floor)), splat(floor), value);
  return hn::IfThenElse(hn::Gt(value, splat(ceiling)), splat(ceiling), value);
#endif
}

// `gradient` where the clamp did not clip `gate`, and 0 elsewhere.
HWY_INLINE Vector pass_gate(Vector gradient, Vector gate, Clamp gated_by) {
  gradient = hn::IfThenElseZero(hn::Gt(gate, zero()), gradient);
  if (gated_by != Clamp::relu6) return gradient;
  return hn::IfThenElseZero(hn::Lt(gate, splat(kRelu6Limit)), gradient);
}

// Loads and stores of all lanes.
struct Whole {
  template <class T>
  HWY_INLINE auto load(const T* from) const {
    return hn::LoadU(hn::Rebind<T, Floats>(), from);
  }
  template <class V, class T>
  HWY_INLINE void store(V value, T* to) const {
    hn::StoreU(value, hn::Rebind<T, Floats>(), to);
  }
  // Zeroes the lanes that are not among them.
  HWY_INLINE Vector keep(Vector value) const { return value; }
};

// The same for the first `count` lanes, touching no memory beyond them. The rest load as 0.
struct Part {
  int count;

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // These have masks, and layers of 24 or 40 channels end in such a part at every pixel.
  HWY_INLINE Vector load(const float* from) const {
    return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
  }
  HWY_INLINE void store(Vector value, float* to) const {
#if HWY_TARGET == HWY_AVX3
    hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#else
    // A masked store is slow on AMD's cores, so this takes halves and quarters.
    const hn::Half<Floats> half;
    auto rest = hn::LowerHalf(half, value);
    if (count >= 4) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, value);
    }
    if (count % 4 == 0) return;
    float lanes[4];
    hn::StoreU(rest, half, lanes);
    for (int lane = 0; lane < count % 4; ++lane) to[count / 4 * 4 + lane] = lanes[lane];
#endif
  }
#endif
  template <class T>
  HWY_INLINE auto load(const T* from) const {
    T lanes[kLanes] = {};
    std::memcpy(lanes, from, count * sizeof(T));
    return Whole().load(lanes);
  }
  template <class V, class T>
  HWY_INLINE void store(V value, T* to) const {
    T lanes[kLanes];
    Whole().store(value, lanes);
    std::memcpy(to, lanes, count * sizeof(T));
  }
  HWY_INLINE Vector keep(Vector value) const {
    return hn::IfThenElseZero(hn::FirstN(Floats(), count), value);
  }
};

HWY_INLINE void prefetch(const float* from, std::int64_t count) {
  for (std::int64_t at = 0; at < count; at += kLineFloats) __builtin_prefetch(from + at);
}

// Calls body(index, Whole or Part) for the vectors that cover `count` elements.
template <class Body>
HWY_INLINE void for_each_vector(std::int64_t count, const Body& body) {
  std::int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole());
  if (index < count) body(index, Part{static_cast<int>(count - index)});
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
