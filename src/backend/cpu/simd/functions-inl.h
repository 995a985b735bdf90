// Transcendental functions that are safe for any input. Included once for each target.
#if defined(FLATOUT_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_FUNCTIONS_INL
#undef FLATOUT_CPU_FUNCTIONS_INL
#else
#define FLATOUT_CPU_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

// Calls function(x clamped to where it is valid), and keeps NaN for the finite check to see.
template <class Function>
HWY_INLINE Vector within(float limit, Vector x, const Function& function) {
  const auto nan = hn::IsNaN(x);
  const Vector clamped = hn::Min(hn::Max(hn::IfThenZeroElse(nan, x), splat(-limit)), splat(limit));
  return hn::IfThenElse(nan, x, function(clamped));
}

HWY_INLINE Vector exponential(Vector x) {
  return within(87, x, [](Vector safe) HWY_ATTR { return hn::Exp(Floats(), safe); });
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  return within(10, x, [](Vector safe) HWY_ATTR { return hn::Tanh(Floats(), safe); });
}

// c[0] + c[1] x + ...
template <std::size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const float (&c)[kCount]) {
  Vector sum = splat(c[kCount - 1]);
#pragma GCC unroll 8
  for (std::size_t power = kCount - 1; power > 0; --power)
    sum = hn::MulAdd(sum, x, splat(c[power - 1]));
  return sum;
}

// 2^x, with half the work of Highway's Exp, which shows in activations. The polynomial is a minimax
// fit with a relative error of 9e-8. Results beyond 2^-126 and 2^126 may stop there.
HWY_INLINE Vector power_of_two(Vector x) {
#if HWY_TARGET == HWY_AVX3
  const Vector fraction{_mm512_maskz_reduce_ps(0xffff, x.raw, _MM_FROUND_TO_NEAREST_INT)};
#else
  x = clip(x, -126, 126);
  // Adding this rounds x, and leaves the biased exponent in the lowest bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector sum = hn::Add(x, rounder);
  const Vector fraction = hn::Sub(x, hn::Sub(sum, rounder));
#endif
  const Vector mantissa = polynomial(
      fraction, {1.0F, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151765F, 0.00132647424F});
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_scalef_ps(0xffff, mantissa.raw, hn::Sub(x, fraction).raw)};
#else
  const hn::RebindToUnsigned<Floats> bits;
  return hn::Mul(mantissa, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(bits, sum))));
#endif
}

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(splat(1),
                 hn::Add(splat(1), power_of_two(hn::Mul(x, splat(-std::numbers::log2e_v<float>)))));
}

// The tail beyond |x| is 2 to a polynomial, a minimax fit that leaves GELU an error of 2e-8.
HWY_INLINE Vector normal_cdf(Vector x) {
  const Vector tail = power_of_two(
      polynomial(hn::Min(hn::Abs(x), splat(10)),
                 {-1.0F, -1.15110604F, -0.459198281F, -0.0525336139F, 0.00712686621F,
                  -0.000191704343F, -0.000161293512F, 3.37377506e-05F, -2.33494372e-06F}));
  return hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail));
}

HWY_INLINE Vector normal_density(Vector x) {
  constexpr float kLog2OfPeak = -1.32574806F;  // of 1 / sqrt(2 pi)
  return power_of_two(
      hn::MulAdd(hn::Mul(x, x), splat(-std::numbers::log2e_v<float> / 2), splat(kLog2OfPeak)));
}

// For a positive base.
HWY_INLINE Vector power(Vector base, float exponent) {
  const Vector logarithm = hn::IfThenElse(hn::IsNaN(base), base, hn::Log(Floats(), base));
  return exponential(hn::Mul(logarithm, splat(exponent)));
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
