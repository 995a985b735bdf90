#include "backend/cpu/simd/convert.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/convert.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

// By integer operations, as Highway's own conversions truncate on some targets.

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using Bits = hn::Vec<Integers>;

HWY_INLINE Bits bits(std::int32_t value) { return hn::Set(Integers(), value); }
HWY_INLINE Bits as_bits(Vector value) { return hn::BitCast(Integers(), value); }

template <int kShift>
HWY_INLINE Bits rounded_right(Bits value) {
  const Bits odd = hn::And(hn::ShiftRight<kShift>(value), bits(1));
  return hn::ShiftRight<kShift>(hn::Add(value, hn::Add(odd, bits((1 << (kShift - 1)) - 1))));
}

HWY_INLINE Bits fp16_widened(Bits magnitude) {
  const Bits shifted = hn::ShiftLeft<13>(magnitude);
  const Bits tiny = as_bits(hn::Mul(hn::ConvertTo(Floats(), magnitude), splat(0x1p-24F)));
  const Bits bias =
      hn::IfThenElse(hn::Lt(magnitude, bits(0x7c00)), bits(112 << 23), bits(224 << 23));
  return hn::IfThenElse(hn::Lt(magnitude, bits(0x400)), tiny, hn::Add(shifted, bias));
}

HWY_INLINE Bits fp16_narrowed(Bits magnitude) {
  const Bits capped = hn::Min(magnitude, bits(143 << 23));
  const Bits tiny =
      hn::And(as_bits(hn::Add(hn::BitCast(Floats(), capped), splat(0.5F))), bits(0x7ff));
  return hn::IfThenElse(hn::Lt(capped, bits(113 << 23)), tiny,
                        rounded_right<13>(hn::Sub(capped, bits(112 << 23))));
}

void widen(const std::uint16_t* from, bool fp16, std::int64_t count, float* to) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Bits half = hn::PromoteTo(Integers(), lanes.load(from + at));
    Bits wide = hn::ShiftLeft<16>(half);
    if (fp16)
      wide = hn::Or(hn::And(wide, bits(INT32_MIN)), fp16_widened(hn::And(half, bits(0x7fff))));
    lanes.store(hn::BitCast(Floats(), wide), to + at);
  });
}

void narrow(const float* from, bool fp16, std::int64_t count, std::uint16_t* to) {
  constexpr std::int32_t kInfinity = 0x7f800000;
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Bits wide = as_bits(lanes.load(from + at));
    const Bits magnitude = hn::And(wide, bits(INT32_MAX));
    const Bits rounded =
        fp16 ? fp16_narrowed(magnitude) : rounded_right<16>(hn::Min(magnitude, bits(kInfinity)));
    const Bits half = hn::Or(
        hn::And(hn::ShiftRight<16>(wide), bits(0x8000)),
        hn::IfThenElse(hn::Gt(magnitude, bits(kInfinity)), bits(fp16 ? 0x7e00 : 0x7fc0), rounded));
    lanes.store(hn::DemoteTo(hn::Rebind<std::uint16_t, Floats>(), half), to + at);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(widen);
HWY_EXPORT(narrow);

void widen(const std::uint16_t* from, bool fp16, std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(widen)(from, fp16, count, to);
}

void narrow(const float* from, bool fp16, std::int64_t count, std::uint16_t* to) {
  HWY_DYNAMIC_DISPATCH(narrow)(from, fp16, count, to);
}

}  // namespace flatout::cpu
#endif
