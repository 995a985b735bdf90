#include "backend/cpu/simd/rows.h"

#include <algorithm>

#include "base/simd_targets.h"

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

void scale_rows(const Scaling& scaling, std::int64_t rows, std::int64_t columns) {
  const Scaling s = scaling;
  for (std::int64_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](std::int64_t c, auto lanes) HWY_ATTR {
      const std::int64_t at = row * s.x_stride + c;
      Vector y = hn::Mul(lanes.load(s.x + at), lanes.load(s.factor + c));
      if (s.residual != nullptr) y = hn::Add(y, lanes.load(s.residual + at));
      if (s.spread != nullptr) y = hn::MulAdd(lanes.load(s.spread + c), splat(s.spread_share), y);
      lanes.store(y, s.y + row * s.y_stride + c);
    });
  }
}

void normalise_bytes(const std::uint8_t* bytes, const float* centres, const float* factors,
                     std::int64_t count, float* to) {
  for_each_vector(count, [&](std::int64_t at, auto lanes) HWY_ATTR {
    const Vector level = hn::ConvertTo(
        Floats(), hn::PromoteTo(hn::Rebind<std::int32_t, Floats>(), lanes.load(bytes + at)));
    lanes.store(hn::Mul(hn::Sub(level, lanes.load(centres + at)), lanes.load(factors + at)),
                to + at);
  });
}

// Rows are summed in groups first, which also keeps the rounding of a long sum small.
void sum_columns(const ColumnSums& work, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kGroup = 16;
  const ColumnSums w = work;
  std::fill_n(w.sums, columns, 0.0F);
  for (std::int64_t first = 0; first < rows; first += kGroup) {
    const std::int64_t end = std::min(rows, first + kGroup) * w.stride;
    for_each_vector(columns, [&](std::int64_t c, auto lanes) HWY_ATTR {
      Vector sum = zero();
      for (std::int64_t at = first * w.stride + c; at < end; at += w.stride) {
        __builtin_prefetch(w.a + at + kGroup * w.stride);
        if (w.b == nullptr) {
          sum = hn::Add(lanes.load(w.a + at), sum);
        } else {
          __builtin_prefetch(w.b + at + kGroup * w.stride);
          sum = hn::MulAdd(lanes.load(w.a + at), lanes.load(w.b + at), sum);
        }
      }
      lanes.store(hn::MulAdd(sum, splat(w.factor), lanes.load(w.sums + c)), w.sums + c);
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
HWY_EXPORT(scale_rows);
HWY_EXPORT(sum_columns);
HWY_EXPORT(normalise_bytes);
HWY_EXPORT(simd_target_name);

void finish_rows(const Epilogue& epilogue, const float* source, std::int64_t channels, Range rows,
                 Range columns) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(epilogue, source, channels, rows, columns);
}

void affine_rows(const Affine& affine, std::int64_t channels, Range rows) {
  HWY_DYNAMIC_DISPATCH(affine_rows)(affine, channels, rows);
}

void scale_rows(const Scaling& scaling, std::int64_t rows, std::int64_t columns) {
  HWY_DYNAMIC_DISPATCH(scale_rows)(scaling, rows, columns);
}

void sum_columns(const ColumnSums& work, std::int64_t rows, std::int64_t columns) {
  HWY_DYNAMIC_DISPATCH(sum_columns)(work, rows, columns);
}

void normalise_bytes(const std::uint8_t* bytes, const float* centres, const float* factors,
                     std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(normalise_bytes)(bytes, centres, factors, count, to);
}

const char* simd_target_name() { return HWY_DYNAMIC_DISPATCH(simd_target_name)(); }

}  // namespace flatout::cpu
#endif
