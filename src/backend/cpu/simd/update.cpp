#include "backend/cpu/simd/update.h"

#include "backend/cpu/simd/tiles.h"
#include "base/arithmetic.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/update.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/tile-inl.h"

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

namespace {

// The rules update one vector at `at` from its gradient. They hold copies, because vector stores
// may alias anything and would force reloads.
struct Sgd {
  UpdateRun run;
  float momentum;
  bool nesterov;

  template <class Lanes>
  HWY_INLINE void apply(std::int64_t at, Vector gradient, Lanes lanes) const {
    const Vector weight = lanes.load(run.weight + at);
    const Vector pull = hn::MulAdd(splat(run.weight_decay), weight, gradient);
    const Vector velocity = hn::MulAdd(splat(momentum), lanes.load(run.velocity + at), pull);
    lanes.store(velocity, run.velocity + at);
    const Vector change = nesterov ? hn::MulAdd(splat(momentum), velocity, pull) : velocity;
    lanes.store(hn::NegMulAdd(splat(run.rate), change, weight), run.weight + at);
  }
};

struct Adam {
  UpdateRun run;
  AdamConstants c;

  template <class Lanes>
  HWY_INLINE void apply(std::int64_t at, Vector gradient, Lanes lanes) const {
    const Vector weight = lanes.load(run.weight + at);
    const Vector shrink = hn::Mul(splat(run.weight_decay), weight);
    if (!c.decoupled) gradient = hn::Add(gradient, shrink);
    Vector velocity = lanes.load(run.velocity + at);
    Vector squares = lanes.load(run.squares + at);
    velocity = hn::MulAdd(splat(c.velocity_gain), hn::Sub(gradient, velocity), velocity);
    squares = hn::MulAdd(splat(c.squares_gain), hn::MulSub(gradient, gradient, squares), squares);
    lanes.store(velocity, run.velocity + at);
    lanes.store(squares, run.squares + at);
    const Vector size =
        hn::Add(hn::Sqrt(hn::Mul(squares, splat(c.squares_correction))), splat(c.epsilon));
    const Vector change = hn::MulAdd(hn::Div(velocity, size), splat(c.velocity_correction),
                                     c.decoupled ? shrink : zero());
    lanes.store(hn::NegMulAdd(splat(run.rate), change, weight), run.weight + at);
  }
};

template <class Rule>
HWY_NOINLINE HWY_FLATTEN void update_by(const Rule rule) {
  const UpdateRun& run = rule.run;
  for_each_vector(run.count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    rule.apply(at, hn::Mul(splat(run.gradient_factor), lanes.load(run.gradient + at)), lanes);
  });
}

template <int kVectors, class Rule, class Lanes>
HWY_INLINE void update_tile(const FactoredRuns& runs, const Rule& rule, std::int64_t column,
                            const float* right, std::int64_t right_step, Lanes lanes) {
  constexpr int kAhead = 64;
  const float* rows[kTileRows];
#pragma GCC unroll 6
  for (int row = 0; row < kTileRows; ++row) rows[row] = runs.left + row;
  Tile<kTileRows, kVectors> tile;
  tile.clear();
  tile.template add_products<false>(rows, 0, kTileRows, right, right_step,
                                    static_cast<int>(runs.depth), Whole(), nullptr, 0);
#pragma GCC unroll 6
  for (int row = 0; row < kTileRows; ++row) {
    if (row >= runs.rows) break;
    const std::int64_t at = row * runs.stride + column;
    prefetch_run(rule.run.weight + at + kAhead);
    prefetch_run(rule.run.velocity + at + kAhead);
#pragma GCC unroll 4
    for (int vector = 0; vector < kVectors; ++vector)
      rule.apply(at + vector * kLanes, tile.sums[row][vector], lanes);
  }
}

template <class Rule>
HWY_NOINLINE HWY_FLATTEN void update_by(const Rule rule, const FactoredRuns runs) {
  const std::int64_t columns = rule.run.count;
  const std::int64_t whole = columns - columns % kPanelWidth;
  for (std::int64_t column = 0; column < whole; column += kPanelWidth)
    update_tile<kTileVectors>(runs, rule, column, runs.panels + column * runs.depth, kPanelWidth,
                              Whole());
  for_each_vector(columns - whole, [&](std::int64_t at, auto lanes) HWY_ATTR {
    update_tile<1>(runs, rule, whole + at, runs.panels + whole * runs.depth + at,
                   round_up(columns - whole, kLanes), lanes);
  });
}

}  // namespace

void update_run(const UpdateRun& run, const UpdateRule& rule) {
  rule.adam ? update_by(Adam{run, *rule.adam}) : update_by(Sgd{run, rule.momentum, rule.nesterov});
}

void update_from_factors(const FactoredRuns& runs, const UpdateRule& rule) {
  rule.adam ? update_by(Adam{runs.first, *rule.adam}, runs)
            : update_by(Sgd{runs.first, rule.momentum, rule.nesterov}, runs);
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(all_finite);
HWY_EXPORT(sum_of_squares);
HWY_EXPORT(add_share);
HWY_EXPORT(move_towards);
HWY_EXPORT(update_run);
HWY_EXPORT(update_from_factors);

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

void update_run(const UpdateRun& run, const UpdateRule& rule) {
  HWY_DYNAMIC_DISPATCH(update_run)(run, rule);
}
void update_from_factors(const FactoredRuns& runs, const UpdateRule& rule) {
  HWY_DYNAMIC_DISPATCH(update_from_factors)(runs, rule);
}

}  // namespace flatout::cpu
#endif
