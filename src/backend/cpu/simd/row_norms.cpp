#include "backend/cpu/simd/row_norms.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/row_norms.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

// The sum of term(index, lanes) along a row. Two sums hide the latency of the additions.
template <class Term>
HWY_INLINE float sum_along(std::int64_t count, const Term& term) {
  Vector even = zero();
  Vector odd = zero();
  std::int64_t done = 0;
  for (; done + 2 * kLanes <= count; done += 2 * kLanes) {
    even = hn::Add(even, term(done, Whole()));
    odd = hn::Add(odd, term(done + kLanes, Whole()));
  }
  for_each_vector(count - done, [&](std::int64_t at, auto lanes) HWY_ATTR {
    even = hn::Add(even, lanes.keep(term(done + at, lanes)));
  });
  return sum_of(hn::Add(even, odd));
}

struct Standardiser {
  const float* x;
  Vector mean;
  Vector inverse;  // of the deviation

  HWY_INLINE Standardiser(const float* row, std::int64_t channels, float epsilon) : x(row) {
    const auto count = static_cast<float>(channels);
    mean = splat(sum_along(channels,
                           [&](std::int64_t c, auto lanes) HWY_ATTR { return lanes.load(x + c); }) /
                 count);
    const float squares = sum_along(channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector centred = hn::Sub(lanes.load(x + c), mean);
      return hn::Mul(centred, centred);
    });
    inverse = splat(1 / std::sqrt(squares / count + epsilon));
  }

  template <class Lanes>
  HWY_INLINE Vector at(std::int64_t c, Lanes lanes) const {
    return hn::Mul(hn::Sub(lanes.load(x + c), mean), inverse);
  }
};

}  // namespace

HWY_FLATTEN void layer_norm_rows(const LayerNormRows& work, const float* shift, Range rows) {
  const LayerNormRows w = work;
  for (std::int64_t start = rows.begin * w.channels; start < rows.end * w.channels;
       start += w.channels) {
    const Standardiser x(w.x + start, w.channels, w.epsilon);
    for_each_vector(w.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      __builtin_prefetch(w.x + start + 2 * w.channels + c);
      lanes.store(hn::MulAdd(x.at(c, lanes), lanes.load(w.scale + c), lanes.load(shift + c)),
                  w.result + start + c);
    });
  }
}

HWY_FLATTEN void layer_norm_grad_rows(const LayerNormRows& work, const float* dy,
                                      const float* residual, const PartialSums& sums, Range rows) {
  const LayerNormRows w = work;
  float* dshift = sums.first;
  float* dscale = sums.second;
  std::fill_n(dshift, w.channels, 0.0F);
  std::fill_n(dscale, w.channels, 0.0F);
  const auto count = static_cast<float>(w.channels);
  for (std::int64_t start = rows.begin * w.channels; start < rows.end * w.channels;
       start += w.channels) {
    const Standardiser x(w.x + start, w.channels, w.epsilon);
    Vector plain = zero();
    Vector weighted = zero();
    for_each_vector(w.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector gradient = lanes.load(dy + start + c);
      const Vector product = hn::Mul(gradient, x.at(c, lanes));
      lanes.store(hn::Add(lanes.load(dshift + c), gradient), dshift + c);
      lanes.store(hn::Add(lanes.load(dscale + c), product), dscale + c);
      plain = hn::MulAdd(gradient, lanes.load(w.scale + c), plain);
      weighted = hn::MulAdd(product, lanes.load(w.scale + c), weighted);
    });
    const Vector through_mean = splat(sum_of(plain) / count);
    const Vector through_variance = splat(sum_of(weighted) / count);
    for_each_vector(w.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      __builtin_prefetch(w.x + start + 2 * w.channels + c);
      const Vector own =
          hn::MulSub(lanes.load(dy + start + c), lanes.load(w.scale + c), through_mean);
      const Vector other = residual != nullptr ? lanes.load(residual + start + c) : zero();
      lanes.store(
          hn::MulAdd(hn::NegMulAdd(x.at(c, lanes), through_variance, own), x.inverse, other),
          w.result + start + c);
    });
  }
}

HWY_FLATTEN void softmax_rows(const ScoreRows& scores) {
  const ScoreRows s = scores;
  const Vector factor = splat(s.factor * std::numbers::log2e_v<float>);
  const std::int64_t whole = round_up(s.count, kLanes);
  for (float* row = s.values; row < s.values + s.rows * s.stride; row += s.stride) {
    Vector largest = splat(row[0]);
    for (std::int64_t at = 0; at + kLanes <= s.count; at += kLanes)
      largest = hn::Max(largest, Whole().load(row + at));
    if (whole > s.count) {
      const auto inside = hn::FirstN(Floats(), s.count % kLanes);
      largest =
          hn::Max(largest, hn::IfThenElse(inside, Whole().load(row + whole - kLanes), largest));
    }
    largest = hn::MaxOfLanes(Floats(), largest);
    const float total = sum_along(s.count, [&](std::int64_t at, auto /*lanes*/) HWY_ATTR {
      const Vector odds = power_of_two(hn::Mul(hn::Sub(Whole().load(row + at), largest), factor));
      Whole().store(odds, row + at);
      return odds;
    });
    const Vector inverse = splat(1 / total);
    for (std::int64_t at = 0; at < whole; at += kLanes)
      Whole().store(hn::Mul(Whole().load(row + at), inverse), row + at);
  }
}

HWY_FLATTEN void softmax_grad_rows(const ScoreRows& shares, float* gradients) {
  const ScoreRows s = shares;
  for (std::int64_t start = 0; start < s.rows * s.stride; start += s.stride) {
    const Vector mean = splat(sum_along(s.count, [&](std::int64_t at, auto /*lanes*/) HWY_ATTR {
      return hn::Mul(Whole().load(s.values + start + at), Whole().load(gradients + start + at));
    }));
    for (std::int64_t at = start; at < start + s.count; at += kLanes) {
      const Vector share = hn::Mul(Whole().load(s.values + at), splat(s.factor));
      Whole().store(hn::Mul(share, hn::Sub(Whole().load(gradients + at), mean)), gradients + at);
    }
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(layer_norm_rows);
HWY_EXPORT(layer_norm_grad_rows);
HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_grad_rows);

void layer_norm_rows(const LayerNormRows& work, const float* shift, Range rows) {
  HWY_DYNAMIC_DISPATCH(layer_norm_rows)(work, shift, rows);
}

void layer_norm_grad_rows(const LayerNormRows& work, const float* dy, const float* residual,
                          const PartialSums& sums, Range rows) {
  HWY_DYNAMIC_DISPATCH(layer_norm_grad_rows)(work, dy, residual, sums, rows);
}

void softmax_rows(const ScoreRows& scores) { HWY_DYNAMIC_DISPATCH(softmax_rows)(scores); }

void softmax_grad_rows(const ScoreRows& shares, float* gradients) {
  HWY_DYNAMIC_DISPATCH(softmax_grad_rows)(shares, gradients);
}

}  // namespace flatout::cpu
#endif
