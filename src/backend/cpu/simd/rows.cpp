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
    // The epilogue goes down the rows, which the hardware's prefetcher does not follow.
    for (const float* tensor : {source, epilogue.residual, epilogue.gate, epilogue.norm_x}) {
      if (tensor == nullptr || columns.size() < channels) continue;
      prefetch(tensor + (row + count) * channels,
               std::min<std::int64_t>(kGroup, rows.end - row - count) * channels);
    }
    finish(epilogue, {source + row * channels + columns.begin, channels, offsets, count,
                      columns.begin, columns.size(), row == rows.begin});
  }
}

// Strictly in the order of memory, which the hardware's prefetcher needs: going down a few rows to
// load the per-channel terms less often halves the speed.
void affine_rows(const Affine& affine, std::int64_t channels, Range rows) {
  const Affine a = affine;
  for (std::int64_t start = rows.begin * channels; start < rows.end * channels; start += channels) {
    for_each_vector(channels, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Vector centred = hn::Sub(lanes.load(a.x + start + c), lanes.load(a.centre + c));
      Vector y = hn::MulAdd(centred, lanes.load(a.factor + c), lanes.load(a.offset + c));
      if (a.other != nullptr) {
        const Vector other = lanes.load(a.other + start + c);
        y = a.other_factor != nullptr ? hn::MulAdd(other, lanes.load(a.other_factor + c), y)
                                      : hn::Add(other, y);
      }
      lanes.store(apply_clamp(y, a.clamp), a.y + start + c);
    });
  }
}

void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride) {
  const Prologue p = prologue;
  for (std::int64_t row = rows.begin; row < rows.end; ++row, to += stride) {
    const float* from = x + row * p.channels + columns.begin;
    for_each_vector(columns.size(), [&](std::int64_t c, auto lanes) HWY_ATTR {
      const Norm norm(p, columns.begin + c, lanes);
      lanes.store(apply_clamp(norm(lanes.load(from + c)), p.clamp), to + c);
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
HWY_EXPORT(normalise_rows);
HWY_EXPORT(simd_target_name);

void finish_rows(const Epilogue& epilogue, const float* source, std::int64_t channels, Range rows,
                 Range columns) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(epilogue, source, channels, rows, columns);
}

void affine_rows(const Affine& affine, std::int64_t channels, Range rows) {
  HWY_DYNAMIC_DISPATCH(affine_rows)(affine, channels, rows);
}

void normalise_rows(const Prologue& prologue, const float* x, Range rows, Range columns, float* to,
                    std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(normalise_rows)(prologue, x, rows, columns, to, stride);
}

const char* simd_target_name() { return HWY_DYNAMIC_DISPATCH(simd_target_name)(); }

}  // namespace flatout::cpu
#endif
