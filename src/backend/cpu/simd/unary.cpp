#include "backend/cpu/simd/unary.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/unary.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"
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
HWY_INLINE Number normal_cdf(Number x) { return Number(normal_cdf(x.lanes)); }
HWY_INLINE Number normal_density(Number x) { return Number(normal_density(x.lanes)); }
HWY_INLINE Number hard_sigmoid(Number x) {
  return Number(clip(hn::MulAdd(x.lanes, splat(1.0F / 6), splat(0.5F)), 0, 1));
}
HWY_INLINE Number hard_sigmoid_slope(Number x) {
  return Number(hn::IfThenElseZero(hn::Lt(hn::Abs(x.lanes), splat(3)), splat(1.0F / 6)));
}

HWY_INLINE Number value_of(UnaryFunction function, Number x) {
  FLATOUT_RETURN_UNARY_VALUE(function);
}

HWY_INLINE Number derivative_of(UnaryFunction function, Number x) {
  FLATOUT_RETURN_UNARY_DERIVATIVE(function);
}

namespace {

// One row of the table, known to the compiler.
template <int kNumber>
struct Known {
  static HWY_INLINE Vector value(Vector x) {
    return value_of(kUnaryFunctions[kNumber - 1], Number(x)).lanes;
  }
  static HWY_INLINE Vector derivative(Vector x) {
    return derivative_of(kUnaryFunctions[kNumber - 1], Number(x)).lanes;
  }
};

template <class Body>
HWY_INLINE void with_known(UnaryFunction function, const Body& body) {
  with_constant<kUnaryFunctions.size()>(static_cast<int>(function) + 1,
                                        [&](auto number) HWY_ATTR { body(Known<number>()); });
}

template <class Function>
HWY_NOINLINE HWY_FLATTEN void apply_known(const float* x, const float* dy, float* result,
                                          std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector input = lanes.load(x + at);
    lanes.store(dy == nullptr ? Function::value(input)
                              : hn::Mul(lanes.load(dy + at), Function::derivative(input)),
                result + at);
  });
}

// With void, the prologue's clamp takes the function's place.
template <class Function>
HWY_NOINLINE HWY_FLATTEN void normalise_with(const Prologue& prologue, const float* x, Range rows,
                                             Range columns, float* to, std::int64_t stride) {
  // Far enough for memory to answer, as the arithmetic leaves the core no room to look ahead.
  constexpr int kAhead = 512;
  const Prologue p = prologue;
  for (std::int64_t row = rows.begin; row < rows.end; ++row, to += stride) {
    const float* from = x + row * p.channels + columns.begin;
    for_each_vector(columns.size(), [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector value = Norm(p, columns.begin + c, lanes)(lanes.load(from + c));
      if constexpr (std::is_void_v<Function>) {
        lanes.store(apply_clamp(value, p.clamp), to + c);
      } else {
        __builtin_prefetch(from + c + kAhead);
        lanes.store(Function::value(value), to + c);
      }
    });
  }
}

template <class Function>
HWY_NOINLINE HWY_FLATTEN void finish_forward(const Epilogue& epilogue, const Results& given) {
  // Copies, because vector stores may alias anything and would force reloads.
  const Results results = given;
  const float* biases = epilogue.bias;
  float* destination = epilogue.destination;
  for_each_vector(results.channels, [&](std::int64_t column, auto lanes) HWY_ATTR {
    const std::int64_t channel = results.first_channel + column;
    const Vector bias = biases != nullptr ? lanes.load(biases + channel) : zero();
    for (int row = 0; row < results.rows; ++row) {
      const Vector value =
          hn::Add(lanes.load(results.values + row * results.stride + column), bias);
      lanes.store(Function::value(value), destination + results.offsets[row] + channel);
    }
  });
}

template <class Function>
HWY_NOINLINE HWY_FLATTEN void finish_backward(const Epilogue& epilogue, const Results& given) {
  const Epilogue e = epilogue;
  const Results results = given;
  const bool sums = e.summing == Summing::with_norm;
  for_each_vector(results.channels, [&](std::int64_t column, auto lanes) HWY_ATTR {
    const std::int64_t channel = results.first_channel + column;
    const Norm norm(e.before_gate, channel, lanes);
    const Vector mean = sums ? lanes.load(e.mean + channel) : zero();
    Vector first = zero();
    Vector second = zero();
    for (int row = 0; row < results.rows; ++row) {
      const std::int64_t at = results.offsets[row] + channel;
      Vector value = lanes.load(results.values + row * results.stride + column);
      if (e.residual != nullptr) value = hn::Add(value, lanes.load(e.residual + at));
      const Vector gate = lanes.load(e.gate + at);
      value =
          hn::Mul(value, Function::derivative(e.before_gate.terms != nullptr ? norm(gate) : gate));
      lanes.store(value, e.destination + at);
      if (!sums) continue;
      first = hn::Add(first, value);
      second = hn::MulAdd(value, hn::Sub(lanes.load(e.norm_x + at), mean), second);
    }
    if (sums) add_to_sums(e.sums, results.starts_sums, channel, lanes, first, second);
  });
}

}  // namespace

void finish_with_function(const Epilogue& epilogue, const Results& results) {
  with_known(*epilogue.function, [&](auto known) HWY_ATTR {
    (epilogue.gate != nullptr ? finish_backward<decltype(known)>
                              : finish_forward<decltype(known)>)(epilogue, results);
  });
}

void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range) {
  with_known(function, [&](auto known) HWY_ATTR {
    apply_known<decltype(known)>(x + range.begin, dy != nullptr ? dy + range.begin : nullptr,
                                 result + range.begin, range.size());
  });
}

void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride) {
  if (!prologue.function) return normalise_with<void>(prologue, x, rows, columns, to, stride);
  with_known(*prologue.function, [&](auto known) HWY_ATTR {
    normalise_with<decltype(known)>(prologue, x, rows, columns, to, stride);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(apply_unary);
HWY_EXPORT(normalise_rows);

void apply_unary(UnaryFunction function, const float* x, const float* dy, float* result,
                 Range range) {
  HWY_DYNAMIC_DISPATCH(apply_unary)(function, x, dy, result, range);
}

void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(normalise_rows)(prologue, x, rows, columns, to, stride);
}

}  // namespace flatout::cpu
#endif
