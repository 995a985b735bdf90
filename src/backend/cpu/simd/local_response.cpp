#include "backend/cpu/simd/local_response.h"

#include <algorithm>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/local_response.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

template <class Lanes>
HWY_INLINE Vector sum_around(const Neighbours& n, const float* centre, int below, int above,
                             Lanes lanes) {
  Vector sum = zero();
  const std::int64_t last = std::min<std::int64_t>(above, n.margin());
  for (std::int64_t shift = -std::min<std::int64_t>(below, n.margin()); shift <= last; ++shift) {
    sum = hn::Add(sum, lanes.load(centre + shift));
  }
  return sum;
}

// Calls visit(channel, lanes, the base of the power) along one row.
template <class Visit>
HWY_INLINE void for_each_base(const Neighbours& n, const float* x, const Visit& visit) {
  float* squares = n.room + n.margin();
  for_each_vector(n.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
    lanes.store(hn::Mul(lanes.load(x + c), lanes.load(x + c)), squares + c);
  });
  const LocalResponse& response = n.response;
  const float weight = response.alpha / static_cast<float>(response.size);
  for_each_vector(n.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
    const Vector sum = sum_around(n, squares + c, response.below(), response.above(), lanes);
    visit(c, lanes, hn::MulAdd(sum, splat(weight), splat(response.k)));
  });
}

}  // namespace

void respond(const Neighbours& neighbours, const float* x, Range rows, float* y) {
  const Neighbours n = neighbours;
  std::fill_n(n.room, n.padded_length(), 0.0F);
  for (std::int64_t at = rows.begin * n.channels; at < rows.end * n.channels; at += n.channels) {
    for_each_base(n, x + at, [&](std::int64_t c, auto lanes, Vector base) HWY_ATTR {
      lanes.store(hn::Mul(lanes.load(x + at + c), power(base, -n.response.beta)), y + at + c);
    });
  }
}

// dx = dy * base^-beta - 2 alpha beta / size * x * the sum of dy * y / base over the channels whose
// neighbour this is.
void respond_backward(const Neighbours& neighbours, const float* x, const float* dy, Range rows,
                      float* dx) {
  const Neighbours n = neighbours;
  const LocalResponse& response = n.response;
  std::fill_n(n.room, 2 * n.padded_length(), 0.0F);
  float* shares = n.room + n.padded_length() + n.margin();
  const float weight = 2 * response.alpha * response.beta / static_cast<float>(response.size);
  for (std::int64_t at = rows.begin * n.channels; at < rows.end * n.channels; at += n.channels) {
    for_each_base(n, x + at, [&](std::int64_t c, auto lanes, Vector base) HWY_ATTR {
      const Vector direct = hn::Mul(lanes.load(dy + at + c), power(base, -response.beta));
      lanes.store(hn::Div(hn::Mul(direct, lanes.load(x + at + c)), base), shares + c);
      lanes.store(direct, dx + at + c);
    });
    for_each_vector(n.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector sum = sum_around(n, shares + c, response.above(), response.below(), lanes);
      const Vector slope = hn::Mul(lanes.load(x + at + c), splat(weight));
      lanes.store(hn::NegMulAdd(slope, sum, lanes.load(dx + at + c)), dx + at + c);
    });
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(respond);
HWY_EXPORT(respond_backward);

void respond(const Neighbours& neighbours, const float* x, Range rows, float* y) {
  HWY_DYNAMIC_DISPATCH(respond)(neighbours, x, rows, y);
}

void respond_backward(const Neighbours& neighbours, const float* x, const float* dy, Range rows,
                      float* dx) {
  HWY_DYNAMIC_DISPATCH(respond_backward)(neighbours, x, dy, rows, dx);
}

}  // namespace flatout::cpu
#endif
