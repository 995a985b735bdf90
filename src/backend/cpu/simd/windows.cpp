#include "backend/cpu/simd/windows.h"

#include <algorithm>
#include <type_traits>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::Rebind<std::int32_t, Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;

static_assert(kLanes <= kPatchSlack);

// These two write whole vectors, and so up to kLanes - 1 floats too many.
HWY_INLINE void spill_zeros(float* to, std::int64_t count) {
  for (std::int64_t at = 0; at < count; at += kLanes) Whole().store(zero(), to + at);
}

HWY_INLINE void spill_copy(const float* from, const float* limit, float* to, std::int64_t count) {
  if (HWY_UNLIKELY(limit - from < count + kLanes)) {
    std::copy_n(from, count, to);
    return;
  }
  for (std::int64_t at = 0; at < count; at += kLanes) {
    Whole().store(Whole().load(from + at), to + at);
  }
}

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

// The largest of `down` x `across` pixels. With constant counts the loops unroll.
template <class Lanes, class Count>
HWY_INLINE Vector largest(const Sliding& s, const float* corner, Count down, Count across,
                          Vector factor, Lanes lanes, Vector& winner) {
  const int rows = static_cast<int>(down);
  const int columns = static_cast<int>(across);
  Vector best = lanes.load(corner);
  Vector best_key = hn::Mul(best, factor);
  Vector row_tap = winner;
#pragma GCC unroll 2
  for (int row = 0; row < rows; ++row) {
    Vector tap = row_tap;
#pragma GCC unroll 2
    for (int column = 0; column < columns; ++column, tap = hn::Add(tap, splat(1))) {
      if (row == 0 && column == 0) continue;
      const Vector value = lanes.load(corner + (row * s.width + column) * s.channels);
      const Vector key = hn::Mul(value, factor);
      const auto better = hn::Or(hn::Gt(key, best_key), hn::IsNaN(key));
      best = hn::IfThenElse(better, value, best);
      best_key = hn::IfThenElse(better, key, best_key);
      winner = hn::IfThenElse(better, tap, winner);
    }
    row_tap = hn::Add(row_tap, splat(static_cast<float>(s.window.size)));
  }
  return best;
}

}  // namespace

// Works through one row of the window at a time, for a line of pixels: that row is one run in x.
void gather_patches(const Sliding& sliding, const float* x, const float* x_end, Range pixels,
                    Range columns, float* patches, std::int64_t stride) {
  const Sliding s = sliding;
  const std::int64_t run = s.window.size * s.channels;
  const std::int64_t line_length = s.width * s.channels;
  for (std::int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const std::int64_t line = pixel / s.output_width;
    const std::int64_t first = pixel - line * s.output_width;
    const std::int64_t count = std::min(s.output_width - first, pixels.end - pixel);
    const std::int64_t sample = line / s.output_height;
    const std::int64_t top = (line - sample * s.output_height) * s.window.stride - s.window.padding;
    for (std::int64_t row = columns.begin / run; row * run < columns.end; ++row) {
      const std::int64_t skipped = std::max<std::int64_t>(columns.begin - row * run, 0);
      const std::int64_t length = std::min(run, columns.end - row * run) - skipped;
      const bool inside = top + row >= 0 && top + row < s.height;
      const float* source = inside ? x + (sample * s.height + top + row) * line_length : nullptr;
      float* to = patches + (pixel - pixels.begin) * stride + row * run + skipped - columns.begin;
      std::int64_t start = (first * s.window.stride - s.window.padding) * s.channels + skipped;
      const std::int64_t step = s.window.stride * s.channels;
      // Up to here, a run that starts in the line also ends in it, and one vector holds it.
      const std::int64_t last_short =
          inside && length <= kLanes ? std::min(line_length - length, x_end - source - kLanes) : -1;
      for (std::int64_t i = 0; i < count; ++i, to += stride, start += step) {
        if (start >= 0 && start <= last_short) {
          Whole().store(Whole().load(source + start), to);
          continue;
        }
        if (HWY_LIKELY(inside && start >= 0 && start + length <= line_length)) {
          spill_copy(source + start, x_end, to, length);
          continue;
        }
        const std::int64_t begin = std::clamp<std::int64_t>(-start, 0, length);
        const std::int64_t end = inside ? std::clamp(line_length - start, begin, length) : begin;
        spill_zeros(to, begin);
        if (end > begin) spill_copy(source + start + begin, x_end, to + begin, end - begin);
        spill_zeros(to + end, length - end);
      }
    }
    pixel += count;
  }
}

void gather_group_patches(const Sliding& sliding, Range channels, const float* x,
                          const float* x_end, Range pixels, Range columns, float* patches,
                          std::int64_t stride) {
  const Sliding s = sliding;
  const std::int64_t run = channels.size();
  for (std::int64_t tap = columns.begin / run; tap * run < columns.end; ++tap) {
    const std::int64_t skipped = std::max<std::int64_t>(columns.begin - tap * run, 0);
    const std::int64_t length = std::min(run, columns.end - tap * run) - skipped;
    const std::int64_t down = tap / s.window.size - s.window.padding;
    const std::int64_t across = tap % s.window.size - s.window.padding;
    float* to = patches + tap * run + skipped - columns.begin;
    for (std::int64_t line = pixels.begin / s.output_width; line * s.output_width < pixels.end;
         ++line) {
      const std::int64_t y = line % s.output_height * s.window.stride + down;
      const std::int64_t start = (line / s.output_height * s.height + y) * s.width;
      const std::int64_t end = std::min(s.output_width, pixels.end - line * s.output_width);
      for (std::int64_t i = std::max<std::int64_t>(0, pixels.begin - line * s.output_width);
           i < end; ++i, to += stride) {
        const std::int64_t column = i * s.window.stride + across;
        if (y >= 0 && y < s.height && column >= 0 && column < s.width) {
          spill_copy(x + (start + column) * s.channels + channels.begin + skipped, x_end, to,
                     length);
        } else {
          spill_zeros(to, length);
        }
      }
    }
  }
}

void max_pool_line(const Sliding& sliding, Activation activation, const float* x,
                   const float* factor, std::int64_t line, float* y, std::uint8_t* winners) {
  const Sliding s = sliding;
  const Range down = taps_inside(s.window, line % s.output_height, s.height);
  const std::int64_t top = line / s.output_height * s.height +
                           line % s.output_height * s.window.stride - s.window.padding + down.begin;
  for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
    const Vector by = factor != nullptr ? lanes.load(factor + c) : splat(1);
    for (std::int64_t column = 0; column < s.output_width; ++column) {
      const Range across = taps_inside(s.window, column, s.width);
      const std::int64_t left = column * s.window.stride - s.window.padding + across.begin;
      const float* corner = x + (top * s.width + left) * s.channels + c;
      Vector winner = splat(static_cast<float>(down.begin * s.window.size + across.begin));
      constexpr std::integral_constant<int, 2> kTwo;
      const Vector best = down.size() == kTwo && across.size() == kTwo
                              ? largest(s, corner, kTwo, kTwo, by, lanes, winner)
                              : largest(s, corner, down.size(), across.size(), by, lanes, winner);
      const std::int64_t at = (line * s.output_width + column) * s.channels + c;
      lanes.store(activate(best, activation), y + at);
      lanes.store(hn::DemoteTo(Bytes(), hn::ConvertTo(Integers(), winner)), winners + at);
    }
  });
}

void add_won_gradients(const Sliding& sliding, const float* dy, const float* factor,
                       const std::uint8_t* winners, std::int64_t line, float* dx) {
  const Sliding s = sliding;
  const int y = static_cast<int>(line % s.height);
  const Range down = windows_over(s.window, y, s.output_height);
  const std::int64_t first_line = line / s.height * s.output_height;
  for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
    const Vector by = factor != nullptr ? lanes.load(factor + c) : splat(1);
    for (std::int64_t row = down.begin; row < down.end; ++row) {
      const std::int64_t first_tap = (y + s.window.padding - row * s.window.stride) * s.window.size;
      for (std::int64_t column = 0; column < s.output_width; ++column) {
        const Range across = taps_inside(s.window, column, s.width);
        const std::int64_t at = ((first_line + row) * s.output_width + column) * s.channels + c;
        const Vector gradient = hn::Mul(lanes.load(dy + at), by);
        const auto winner = hn::PromoteTo(Integers(), lanes.load(winners + at));
        const std::int64_t left = line * s.width + column * s.window.stride - s.window.padding;
        float* to = dx + (left + across.begin) * s.channels + c;
        for (std::int64_t tap = across.begin; tap < across.end; ++tap, to += s.channels) {
          const auto won = hn::Eq(winner, hn::Set(Integers(), static_cast<int>(first_tap + tap)));
          const Vector share = hn::IfThenElseZero(hn::RebindMask(Floats(), won), gradient);
          lanes.store(hn::Add(lanes.load(to), share), to);
        }
      }
    }
  });
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(gather_patches);
HWY_EXPORT(gather_group_patches);
HWY_EXPORT(max_pool_line);
HWY_EXPORT(add_won_gradients);

void gather_patches(const Sliding& sliding, const float* x, const float* x_end, Range pixels,
                    Range columns, float* patches, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(gather_patches)(sliding, x, x_end, pixels, columns, patches, stride);
}

void gather_group_patches(const Sliding& sliding, Range channels, const float* x,
                          const float* x_end, Range pixels, Range columns, float* patches,
                          std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(gather_group_patches)
  (sliding, channels, x, x_end, pixels, columns, patches, stride);
}

void max_pool_line(const Sliding& sliding, Activation activation, const float* x,
                   const float* factor, std::int64_t line, float* y, std::uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(max_pool_line)(sliding, activation, x, factor, line, y, winners);
}

void add_won_gradients(const Sliding& sliding, const float* dy, const float* factor,
                       const std::uint8_t* winners, std::int64_t line, float* dx) {
  HWY_DYNAMIC_DISPATCH(add_won_gradients)(sliding, dy, factor, winners, line, dx);
}

}  // namespace flatout::cpu
#endif
