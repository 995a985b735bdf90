#include "backend/cpu/simd/update.h"

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/update.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

bool all_finite(const float* values, std::int64_t count) {
  // v - v is 0 for a finite v and NaN otherwise, and a NaN survives being ORed with zeros.
  Vector seen = zero();
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector value = lanes.load(values + at);
    seen = hn::Or(seen, hn::Sub(value, value));
  });
  return hn::AllFalse(Floats(), hn::IsNaN(seen));
}

void sgd_update(const UpdateRun& run, float momentum) {
  const UpdateRun r = run;
  for_each_vector(r.count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector weight = lanes.load(r.weight + at);
    const Vector pull = hn::MulAdd(splat(r.weight_decay), weight, lanes.load(r.gradient + at));
    const Vector velocity = hn::MulAdd(splat(momentum), lanes.load(r.velocity + at), pull);
    lanes.store(velocity, r.velocity + at);
    lanes.store(hn::NegMulAdd(splat(r.rate), velocity, weight), r.weight + at);
  });
}

void adamw_update(const UpdateRun& run, const AdamConstants& constants) {
  const UpdateRun r = run;
  const AdamConstants c = constants;
  for_each_vector(r.count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector gradient = lanes.load(r.gradient + at);
    Vector velocity = lanes.load(r.velocity + at);
    Vector squares = lanes.load(r.squares + at);
    velocity = hn::MulAdd(splat(c.velocity_gain), hn::Sub(gradient, velocity), velocity);
    squares = hn::MulAdd(splat(c.squares_gain), hn::MulSub(gradient, gradient, squares), squares);
    lanes.store(velocity, r.velocity + at);
    lanes.store(squares, r.squares + at);
    const Vector size =
        hn::Add(hn::Sqrt(hn::Mul(squares, splat(c.squares_correction))), splat(c.epsilon));
    const Vector weight = lanes.load(r.weight + at);
    const Vector change = hn::MulAdd(hn::Div(velocity, size), splat(c.velocity_correction),
                                     hn::Mul(splat(r.weight_decay), weight));
    lanes.store(hn::NegMulAdd(splat(r.rate), change, weight), r.weight + at);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(all_finite);
HWY_EXPORT(sgd_update);
HWY_EXPORT(adamw_update);

bool all_finite(const float* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(all_finite)(values, count);
}

void sgd_update(const UpdateRun& run, float momentum) {
  HWY_DYNAMIC_DISPATCH(sgd_update)(run, momentum);
}

void adamw_update(const UpdateRun& run, const AdamConstants& constants) {
  HWY_DYNAMIC_DISPATCH(adamw_update)(run, constants);
}

}  // namespace flatout::cpu
#endif
