#include "backend/cpu/simd/unary.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/unary.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

// A vector that the table's formulas can mix with plain numbers.
struct Number {
  Vector lanes;

  HWY_INLINE explicit Number(Vector values) : lanes(values) {}
  HWY_INLINE Number(float value) : lanes(splat(value)) {}
};

HWY_INLINE Number operator+(Number a, Number b) { return Number(hn::Add(a.lanes, b.lanes)); }
HWY_INLINE Number operator-(Number a, Number b) { return Number(hn::Sub(a.lanes, b.lanes)); }
HWY_INLINE Number operator*(Number a, Number b) { return Number(hn::Mul(a.lanes, b.lanes)); }
HWY_INLINE Number operator/(Number a, Number b) { return Number(hn::Div(a.lanes, b.lanes)); }
HWY_INLINE Number sigmoid(Number x) { return Number(sigmoid(x.lanes)); }

HWY_INLINE Number value_of(UnaryFunction function, Number x) {
  FLATOUT_RETURN_UNARY_VALUE(function);
}
HWY_INLINE Number derivative_of(UnaryFunction function, Number x) {
  FLATOUT_RETURN_UNARY_DERIVATIVE(function);
}

void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range) {
  for_each_vector(range.size(), [&](std::int64_t index, auto lanes) HWY_ATTR {
    const std::int64_t at = range.begin + index;
    const Number input(lanes.load(x + at));
    const Number output = dy == nullptr
                              ? value_of(function, input)
                              : Number(lanes.load(dy + at)) * derivative_of(function, input);
    lanes.store(output.lanes, result + at);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(apply_unary);

void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range) {
  HWY_DYNAMIC_DISPATCH(apply_unary)(function, x, dy, result, range);
}

}  // namespace flatout::cpu
#endif
