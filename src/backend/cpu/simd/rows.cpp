#include "backend/cpu/simd/rows.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

void finish_rows(const Epilogue& epilogue, const float* source, std::int64_t channels, Range rows,
                 Range columns) {
  constexpr int kGroup = 8;
  std::int64_t offsets[kGroup];
  for (std::int64_t row = rows.begin; row < rows.end; row += kGroup) {
    for (int i = 0; i < kGroup; ++i) offsets[i] = (row + i) * channels;
    const int count = static_cast<int>(std::min<std::int64_t>(kGroup, rows.end - row));
    finish(epilogue, {source + row * channels + columns.begin, channels, offsets, count,
                      columns.begin, columns.size(), row == rows.begin});
  }
}

void affine_rows(const Affine& affine, std::int64_t channels, Range rows) {
  const Affine a = affine;
  // Short rows go several at a time, so that the per-channel terms are loaded once for them all.
  constexpr std::int64_t kGroupFloats = 512;
  const std::int64_t group = divide_up(kGroupFloats, channels) * channels;
  for (std::int64_t start = rows.begin * channels; start < rows.end * channels; start += group) {
    const std::int64_t end = std::min(start + group, rows.end * channels);
    for_each_vector(channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector centre = lanes.load(a.centre + c);
      const Vector factor = lanes.load(a.factor + c);
      const Vector offset = lanes.load(a.offset + c);
      const Vector other_factor =
          a.other_factor != nullptr ? lanes.load(a.other_factor + c) : splat(1);
      for (std::int64_t at = start + c; at < end; at += channels) {
        Vector y = hn::MulAdd(hn::Sub(lanes.load(a.x + at), centre), factor, offset);
        if (a.other != nullptr) y = hn::MulAdd(lanes.load(a.other + at), other_factor, y);
        lanes.store(activate(y, a.activation), a.y + at);
      }
    });
  }
}

const char* simd_target_name() {
  return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(finish_rows);
HWY_EXPORT(affine_rows);
HWY_EXPORT(simd_target_name);

void finish_rows(const Epilogue& epilogue, const float* source, std::int64_t channels, Range rows,
                 Range columns) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(epilogue, source, channels, rows, columns);
}

void affine_rows(const Affine& affine, std::int64_t channels, Range rows) {
  HWY_DYNAMIC_DISPATCH(affine_rows)(affine, channels, rows);
}

const char* simd_target_name() { return HWY_DYNAMIC_DISPATCH(simd_target_name)(); }

}  // namespace flatout::cpu
#endif
