// The register tile that all fp32 products go through. Highway includes this once for each target.
#if defined(FLATOUT_CPU_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLATOUT_CPU_TILE_INL
#undef FLATOUT_CPU_TILE_INL
#else
#define FLATOUT_CPU_TILE_INL
#endif

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {

// Runs of kPanelWidth floats that a tile asks memory for, evenly over its depth. Asked for all at
// once, they would fill the core's queue of misses, and the arithmetic would wait behind them.
struct Requests {
  static constexpr int kMost = 64;
  const float* runs[kMost];
  int count = 0;

  HWY_INLINE void add(const float* run) { runs[count++] = run; }
  bool is_full() const { return count == kMost; }
};

HWY_INLINE void prefetch_run(const float* run) {
#pragma GCC unroll 4
  for (int at = 0; at < kPanelWidth; at += kLineFloats) __builtin_prefetch(run + at);
}

constexpr int kStreamStep = kPanelWidth / 4;

// Every loop over `sums` is unrolled, or they would not stay in registers.
template <int kRows, int kVectors>
struct Tile {
  Vector sums[kRows][kVectors];

  HWY_INLINE void clear() {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = zero();
  }

  template <class Lanes>
  HWY_INLINE void add_step(const float* const* rows, std::int64_t at, const float* right,
                           Lanes lanes) {
    Vector across[kVectors];
#pragma GCC unroll 4
    for (int column = 0; column < kVectors; ++column) {
      across[column] = lanes.load(right + column * kLanes);
    }
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Vector down = splat(rows[row][at]);
#pragma GCC unroll 4
      for (int column = 0; column < kVectors; ++column) {
        sums[row][column] = hn::MulAdd(down, across[column], sums[row][column]);
      }
    }
  }

  // With kStreams, each step also asks for a quarter as many bytes at `ahead` as it reads.
  template <bool kStreams, class Lanes>
  HWY_INLINE void add_products(const float* const* left, std::int64_t start, std::int64_t left_step,
                               const float* right, std::int64_t right_step, int depth, Lanes lanes,
                               const float* const* runs, int run_count,
                               const float* ahead = nullptr) {
    const float* rows[kRows];
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) rows[row] = left[row];
    std::int64_t at = start;
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      if constexpr (kStreams) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += kStreamStep;
      }
      add_step(rows, at, right, lanes);
    };
    if (run_count > 0) {
      const std::int64_t span = depth / run_count * left_step;
      for (const float* const* run = runs; run < runs + run_count; ++run) {
        prefetch_run(*run);
        for (const std::int64_t stop = at + span; at < stop; at += left_step, right += right_step)
          step();
      }
    }
    const std::int64_t end = start + depth * left_step;
#pragma GCC unroll 2
    for (; at < end; at += left_step, right += right_step) step();
  }

  template <class Lanes>
  HWY_INLINE void store(float* to, std::int64_t stride, bool accumulate, Lanes lanes) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      float* place = to + i / kVectors * stride + i % kVectors * kLanes;
      const Vector sum = sums[i / kVectors][i % kVectors];
      lanes.store(accumulate ? hn::Add(sum, lanes.load(place)) : sum, place);
    }
  }
};

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
