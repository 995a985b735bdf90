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

float sum_of_squares(const float* values, std::int64_t count) {
  Vector sum = zero();
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector value = lanes.load(values + at);
    sum = hn::MulAdd(value, value, sum);
  });
  return hn::GetLane(hn::SumOfLanes(Floats(), sum));
}

void add_share(const float* value, float share, bool first, std::int64_t count, float* sum) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector old = first ? zero() : lanes.load(sum + at);
    lanes.store(hn::MulAdd(splat(share), lanes.load(value + at), old), sum + at);
  });
}

void move_towards(const float* value, float gain, std::int64_t count, float* average) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector old = lanes.load(average + at);
    lanes.store(hn::MulAdd(splat(gain), hn::Sub(lanes.load(value + at), old), old), average + at);
  });
}

void sgd_update(const UpdateRun& run, float momentum, bool nesterov) {
  const UpdateRun r = run;
  for_each_vector(r.count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector weight = lanes.load(r.weight + at);
    const Vector gradient = hn::Mul(splat(r.gradient_factor), lanes.load(r.gradient + at));
    const Vector pull = hn::MulAdd(splat(r.weight_decay), weight, gradient);
    const Vector velocity = hn::MulAdd(splat(momentum), lanes.load(r.velocity + at), pull);
    lanes.store(velocity, r.velocity + at);
    const Vector change = nesterov ? hn::MulAdd(splat(momentum), velocity, pull) : velocity;
    lanes.store(hn::NegMulAdd(splat(r.rate), change, weight), r.weight + at);
  });
}

void adam_update(const UpdateRun& run, const AdamConstants& constants) {
  const UpdateRun r = run;
  const AdamConstants c = constants;
  for_each_vector(r.count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector weight = lanes.load(r.weight + at);
    const Vector shrink = hn::Mul(splat(r.weight_decay), weight);
    const Vector gradient = hn::MulAdd(splat(r.gradient_factor), lanes.load(r.gradient + at),
                                       c.decoupled ? zero() : shrink);
    Vector velocity = lanes.load(r.velocity + at);
    Vector squares = lanes.load(r.squares + at);
    velocity = hn::MulAdd(splat(c.velocity_gain), hn::Sub(gradient, velocity), velocity);
    squares = hn::MulAdd(splat(c.squares_gain), hn::MulSub(gradient, gradient, squares), squares);
    lanes.store(velocity, r.velocity + at);
    lanes.store(squares, r.squares + at);
    const Vector size =
        hn::Add(hn::Sqrt(hn::Mul(squares, splat(c.squares_correction))), splat(c.epsilon));
    const Vector change = hn::MulAdd(hn::Div(velocity, size), splat(c.velocity_correction),
                                     c.decoupled ? shrink : zero());
    lanes.store(hn::NegMulAdd(splat(r.rate), change, weight), r.weight + at);
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(all_finite);
HWY_EXPORT(sum_of_squares);
HWY_EXPORT(add_share);
HWY_EXPORT(move_towards);
HWY_EXPORT(sgd_update);
HWY_EXPORT(adam_update);

bool all_finite(const float* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(all_finite)(values, count);
}

float sum_of_squares(const float* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(sum_of_squares)(values, count);
}

void add_share(const float* value, float share, bool first, std::int64_t count, float* sum) {
  HWY_DYNAMIC_DISPATCH(add_share)(value, share, first, count, sum);
}

void move_towards(const float* value, float gain, std::int64_t count, float* average) {
  HWY_DYNAMIC_DISPATCH(move_towards)(value, gain, count, average);
}

void sgd_update(const UpdateRun& run, float momentum, bool nesterov) {
  HWY_DYNAMIC_DISPATCH(sgd_update)(run, momentum, nesterov);
}

void adam_update(const UpdateRun& run, const AdamConstants& constants) {
  HWY_DYNAMIC_DISPATCH(adam_update)(run, constants);
}

}  // namespace flatout::cpu
#endif
