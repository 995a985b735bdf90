#include "backend/cpu/simd/windows.h"

#include <algorithm>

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
      for (std::int64_t i = 0; i < count;
           ++i, to += stride, start += s.window.stride * s.channels) {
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

void max_pool_line(const Sliding& sliding, bool relu, const float* x, std::int64_t line, float* y,
                   std::uint8_t* winners) {
  const Sliding s = sliding;
  const Range down = taps_inside(s.window, line % s.output_height, s.height);
  const std::int64_t top = line / s.output_height * s.height +
                           line % s.output_height * s.window.stride - s.window.padding;
  for (std::int64_t column = 0; column < s.output_width; ++column) {
    const Range across = taps_inside(s.window, column, s.width);
    const std::int64_t corner = top * s.width + column * s.window.stride - s.window.padding;
    const std::int64_t at = (line * s.output_width + column) * s.channels;
    for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      Vector best = splat(-__builtin_inff());
      Vector tap = splat(static_cast<float>(down.begin * s.window.size + across.begin));
      Vector winner = tap;
      for (std::int64_t row = down.begin; row < down.end; ++row) {
        const float* source = x + (corner + row * s.width + across.begin) * s.channels + c;
        for (std::int64_t left = across.size(); left > 0; --left, source += s.channels) {
          const Vector value = lanes.load(source);
          const auto better = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
          best = hn::IfThenElse(better, value, best);
          winner = hn::IfThenElse(better, tap, winner);
          tap = hn::Add(tap, splat(1));
        }
        tap = hn::Add(tap, splat(static_cast<float>(s.window.size - across.size())));
      }
      lanes.store(relu ? rectify(best) : best, y + at + c);
      lanes.store(hn::DemoteTo(Bytes(), hn::ConvertTo(Integers(), winner)), winners + at + c);
    });
  }
}

// Each input pixel collects from the windows over it, so nothing is written twice.
void max_pool_grad_line(const Sliding& sliding, const float* dy, const std::uint8_t* winners,
                        std::int64_t line, float* dx) {
  const Sliding s = sliding;
  const int y = static_cast<int>(line % s.height);
  const Range down = windows_over(s.window, y, s.output_height);
  const std::int64_t first_line = line / s.height * s.output_height;
  for (int x = 0; x < s.width; ++x) {
    const Range across = windows_over(s.window, x, s.output_width);
    for_each_vector(s.channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      Vector sum = zero();
      for (std::int64_t row = down.begin; row < down.end; ++row) {
        for (std::int64_t column = across.begin; column < across.end; ++column) {
          const std::int64_t tap = (y + s.window.padding - row * s.window.stride) * s.window.size +
                                   x + s.window.padding - column * s.window.stride;
          const std::int64_t at = ((first_line + row) * s.output_width + column) * s.channels + c;
          const auto won = hn::Eq(hn::PromoteTo(Integers(), lanes.load(winners + at)),
                                  hn::Set(Integers(), static_cast<std::int32_t>(tap)));
          sum =
              hn::Add(sum, hn::IfThenElseZero(hn::RebindMask(Floats(), won), lanes.load(dy + at)));
        }
      }
      lanes.store(sum, dx + (line * s.width + x) * s.channels + c);
    });
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(gather_patches);
HWY_EXPORT(max_pool_line);
HWY_EXPORT(max_pool_grad_line);

void gather_patches(const Sliding& sliding, const float* x, const float* x_end, Range pixels,
                    Range columns, float* patches, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(gather_patches)(sliding, x, x_end, pixels, columns, patches, stride);
}

void max_pool_line(const Sliding& sliding, bool relu, const float* x, std::int64_t line, float* y,
                   std::uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(max_pool_line)(sliding, relu, x, line, y, winners);
}

void max_pool_grad_line(const Sliding& sliding, const float* dy, const std::uint8_t* winners,
                        std::int64_t line, float* dx) {
  HWY_DYNAMIC_DISPATCH(max_pool_grad_line)(sliding, dy, winners, line, dx);
}

}  // namespace flatout::cpu
#endif
