#include "backend/cpu/simd/max_pool.h"

#include <algorithm>
#include <type_traits>

#include "base/simd_targets.h"
#include "ops/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/max_pool.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::Rebind<std::int32_t, Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;

constexpr int kMostTaps = MaxPool::kLargestSize * MaxPool::kLargestSize;

// The taps along one axis that fall inside the input, for the window at `position`.
HWY_INLINE Range taps_inside(const Window& window, std::int64_t position, std::int64_t extent) {
  const std::int64_t start = position * window.stride - window.padding;
  return {std::max<std::int64_t>(0, -start), std::min<std::int64_t>(window.size, extent - start)};
}

// The window positions along one axis that cover input `coordinate`.
HWY_INLINE Range windows_over(const Window& window, int coordinate, std::int64_t positions) {
  const int padded = coordinate + window.padding;
  return {padded < window.size ? 0 : (padded - window.size) / window.stride + 1,
          std::min<std::int64_t>(positions, padded / window.stride + 1)};
}

// The pixels that meet in one result, and the place in the window that links each to it.
template <class Place>
struct Meeting {
  int count = 0;
  std::int64_t offsets[kMostTaps];
  Place places[kMostTaps];

  HWY_INLINE void add(std::int64_t offset, std::int64_t place) {
    offsets[count] = offset;
    places[count++] = static_cast<Place>(place);
  }
};

// Calls body(count), with a constant for the usual windows so that its loops unroll.
template <class Body>
HWY_INLINE void with_count(int count, const Body& body) {
  if (count == 4) return body(std::integral_constant<int, 4>());
  if (count == 9) return body(std::integral_constant<int, 9>());
  body(count);
}

struct Best {
  Vector value;
  Vector place;
};

template <class Lanes>
HWY_NOINLINE Best best_among_nans(const Meeting<float>& taps, const float* x, Vector factor,
                                  Lanes lanes) {
  Best best{lanes.load(x + taps.offsets[0]), splat(taps.places[0])};
  for (int i = 1; i < taps.count; ++i) {
    const Vector value = lanes.load(x + taps.offsets[i]);
    const Vector key = hn::Mul(value, factor);
    const auto better = hn::Or(hn::Gt(key, hn::Mul(best.value, factor)), hn::IsNaN(key));
    best = {hn::IfThenElse(better, value, best.value),
            hn::IfThenElse(better, splat(taps.places[i]), best.place)};
  }
  return best;
}

// Places rise, so the last improvement has the largest. One sum tells whether any key was NaN.
template <bool kScaled, class Lanes>
HWY_INLINE Best best_of(const Meeting<float>& taps, int count, const float* x, Vector factor,
                        Lanes lanes) {
  Best best{lanes.load(x + taps.offsets[0]), splat(taps.places[0])};
  Vector best_key = kScaled ? hn::Mul(best.value, factor) : best.value;
  Vector sum = best_key;
#pragma GCC unroll 8
  for (int i = 1; i < count; ++i) {
    const Vector value = lanes.load(x + taps.offsets[i]);
    const Vector key = kScaled ? hn::Mul(value, factor) : value;
    const auto better = hn::Gt(key, best_key);
    best_key = hn::Max(key, best_key);
    best.value = kScaled ? hn::IfThenElse(better, value, best.value) : best_key;
    best.place = hn::Max(best.place, hn::IfThenElseZero(better, splat(taps.places[i])));
    sum = hn::Add(sum, key);
  }
  if (HWY_LIKELY(hn::AllFalse(Floats(), hn::IsNaN(sum)))) return best;
  return best_among_nans(taps, x, factor, lanes);
}

template <bool kScaled, bool kWinners>
HWY_FLATTEN void pool_line(const Sliding& sliding, Clamp clamp, const float* x, const float* factor,
                           std::int64_t line, float* y, std::uint8_t* winners) {
  const Sliding s = sliding;
  const Range down = taps_inside(s.window, line % s.output_height, s.height);
  const std::int64_t top = line / s.output_height * s.height +
                           line % s.output_height * s.window.stride - s.window.padding;
  Meeting<float> taps;
  Range listed;
  for (std::int64_t column = 0; column < s.output_width; ++column) {
    const Range across = taps_inside(s.window, column, s.width);
    if (across.begin != listed.begin || across.end != listed.end) {
      listed = across;
      taps.count = 0;
      for (std::int64_t row = down.begin; row < down.end; ++row) {
        for (std::int64_t tap = across.begin; tap < across.end; ++tap) {
          taps.add(((top + row) * s.width + tap - s.window.padding) * s.channels,
                   row * s.window.size + tap);
        }
      }
    }
    const float* from = x + column * s.window.stride * s.channels;
    const std::int64_t at = (line * s.output_width + column) * s.channels;
    with_count(taps.count, [&](auto count) HWY_ATTR {
      for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
        const Best best = best_of<kScaled>(taps, count, from + c,
                                           kScaled ? lanes.load(factor + c) : splat(1), lanes);
        lanes.store(apply_clamp(best.value, clamp), y + at + c);
        if constexpr (kWinners)
          lanes.store(hn::DemoteTo(Bytes(), hn::ConvertTo(Integers(), best.place)),
                      winners + at + c);
      });
    });
  }
}

}  // namespace

void max_pool_line(const Sliding& sliding, Clamp clamp, const float* x, const float* factor,
                   std::int64_t line, float* y, std::uint8_t* winners) {
  const auto pool = factor != nullptr    ? pool_line<true, true>
                    : winners != nullptr ? pool_line<false, true>
                                         : pool_line<false, false>;
  pool(sliding, clamp, x, factor, line, y, winners);
}

HWY_FLATTEN void collect_won_gradients(const Sliding& sliding, const float* dy, const float* factor,
                                       const std::uint8_t* winners, std::int64_t line, float* dx) {
  const Sliding s = sliding;
  const int y = static_cast<int>(line % s.height);
  const Range down = windows_over(s.window, y, s.output_height);
  const std::int64_t first_line = line / s.height * s.output_height;
  Meeting<std::int32_t> windows;
  for (int x = 0; x < s.width; ++x) {
    const Range across = windows_over(s.window, x, s.output_width);
    windows.count = 0;
    for (std::int64_t row = down.begin; row < down.end; ++row) {
      const std::int64_t first_tap = (y + s.window.padding - row * s.window.stride) * s.window.size;
      for (std::int64_t column = across.begin; column < across.end; ++column) {
        windows.add(((first_line + row) * s.output_width + column) * s.channels,
                    first_tap + x + s.window.padding - column * s.window.stride);
      }
    }
    float* to = dx + (line * s.width + x) * s.channels;
    with_count(windows.count, [&](auto given) HWY_ATTR {
      const int count = given;
      for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
        Vector sum = zero();
#pragma GCC unroll 9
        for (int i = 0; i < count; ++i) {
          const std::int64_t at = windows.offsets[i] + c;
          const auto won = hn::Eq(hn::PromoteTo(Integers(), lanes.load(winners + at)),
                                  hn::Set(Integers(), windows.places[i]));
          sum =
              hn::Add(sum, hn::IfThenElseZero(hn::RebindMask(Floats(), won), lanes.load(dy + at)));
        }
        if (factor != nullptr) sum = hn::MulAdd(sum, lanes.load(factor + c), lanes.load(to + c));
        lanes.store(sum, to + c);
      });
    });
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(max_pool_line);
HWY_EXPORT(collect_won_gradients);

void max_pool_line(const Sliding& sliding, Clamp clamp, const float* x, const float* factor,
                   std::int64_t line, float* y, std::uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(max_pool_line)(sliding, clamp, x, factor, line, y, winners);
}

void collect_won_gradients(const Sliding& sliding, const float* dy, const float* factor,
                           const std::uint8_t* winners, std::int64_t line, float* dx) {
  HWY_DYNAMIC_DISPATCH(collect_won_gradients)(sliding, dy, factor, winners, line, dx);
}

}  // namespace flatout::cpu
#endif
