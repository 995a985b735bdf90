// Highway's transcendental functions, made safe for any input. Included once for each target.
#if defined(FLATOUT_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_FUNCTIONS_INL
#undef FLATOUT_CPU_FUNCTIONS_INL
#else
#define FLATOUT_CPU_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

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

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(splat(1), hn::Add(splat(1), exponential(hn::Neg(x))));
}

// For a positive base.
HWY_INLINE Vector power(Vector base, float exponent) {
  const Vector logarithm = hn::IfThenElse(hn::IsNaN(base), base, hn::Log(Floats(), base));
  return exponential(hn::Mul(logarithm, splat(exponent)));
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
