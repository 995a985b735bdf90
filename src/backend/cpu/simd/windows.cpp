#include "backend/cpu/simd/windows.h"

#include <algorithm>

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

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
        if (start >= 0) {
          for (const std::int64_t stop = std::min(last_short + 1, start + (count - i) * step);
               start < stop; ++i, to += stride, start += step)
            Whole().store(Whole().load(source + start), to);
          if (i == count) break;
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

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(gather_patches);
HWY_EXPORT(gather_group_patches);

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

}  // namespace flatout::cpu
#endif
