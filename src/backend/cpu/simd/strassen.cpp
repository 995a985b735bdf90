#include "backend/cpu/simd/strassen.h"

#include "base/arithmetic.h"
#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/strassen.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"
#include "backend/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

constexpr int kTileFloats = kTileRows * kPanelWidth;

// Writes the left factors of `upper` rows and the `lower` ones after them. A missing row is zeros.
HWY_NOINLINE void combine_rows(const StrassenBlock& block, const float* x, int upper, int lower) {
  const std::int64_t half = block.depth / 2;
  const std::int64_t stride = block.x_stride;
  for (int row = 0; row < round_up(upper, 2); ++row) {
    const float* top = x + std::min(row, upper - 1) * stride;
    const float* bottom = row < lower ? top + upper * stride : nullptr;
    float* to = block.lefts + row * half;
    for (std::int64_t at = 0; at < half; at += kLanes) {
      const Vector a = Whole().load(top + at);
      const Vector b = Whole().load(top + half + at);
      const Vector c = bottom != nullptr ? Whole().load(bottom + at) : zero();
      const Vector d = bottom != nullptr ? Whole().load(bottom + half + at) : zero();
      const Vector lefts[] = {hn::Add(a, d), hn::Add(c, d), a, d, hn::Add(a, b),
                              hn::Sub(c, a), hn::Sub(b, d)};
#pragma GCC unroll 7
      for (int product = 0; product < kStrassenProducts; ++product)
        Whole().store(lefts[product], to + product * kTileRows * half + at);
    }
  }
}

template <int kRows, int kVectors, bool kStreams>
HWY_NOINLINE void multiply_tile(const float* left, int depth, const float* panel,
                                const float* const* runs, int run_count, const float* ahead,
                                float* results) {
  const float* rows[kRows];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) rows[row] = left + row * depth;
  Tile<kRows, kVectors> tile;
  tile.clear();
  tile.template add_products<kStreams>(rows, 0, 1, panel, kVectors * kLanes, depth, Whole(), runs,
                                       run_count, ahead);
  tile.store(results, kPanelWidth, false, Whole());
}

struct Corner {
  float* sums;
  std::int64_t stride;
};

// Writes the four blocks of the result side by side, plus the `earlier` sums if there are any.
HWY_NOINLINE void combine_products(const float* products, int upper, int lower, std::int64_t width,
                                   Corner earlier, Corner result) {
  for (int row = 0; row < upper; ++row) {
    for (std::int64_t at = 0; at < width; at += kLanes) {
      Vector m[kStrassenProducts];
#pragma GCC unroll 7
      for (int product = 0; product < kStrassenProducts; ++product)
        m[product] = Whole().load(products + product * kTileFloats + row * kPanelWidth + at);
      const auto put = [&](Vector sum, int line, std::int64_t column) HWY_ATTR {
        if (earlier.sums != nullptr)
          sum = hn::Add(sum, Whole().load(earlier.sums + line * earlier.stride + column));
        Whole().store(sum, result.sums + line * result.stride + column);
      };
      put(hn::Add(hn::Add(m[0], m[3]), hn::Sub(m[6], m[4])), row, at);
      put(hn::Add(m[2], m[4]), row, width + at);
      if (row >= lower) continue;
      put(hn::Add(m[1], m[3]), upper + row, at);
      put(hn::Add(hn::Sub(m[0], m[1]), hn::Add(m[2], m[5])), upper + row, width + at);
    }
  }
}

// The memory that the products of one pair of panels ask for as they go.
class Requester {
 public:
  Requester(const StrassenBlock& block, const Epilogue& epilogue, std::int64_t row,
            const std::int64_t* offsets, int rows, std::int64_t column) {
    if (block.is_last) {
      for_each_touched_row(epilogue, offsets, rows, block.first_channel + column,
                           [&](const float* touched) HWY_ATTR {
                             add(touched);
                             add(touched + kPanelWidth);
                           });
    }
    const std::int64_t end = std::min<std::int64_t>(block.rows, row + 2 * kStrassenRows);
    // The next rows of x are shared out among the pairs.
    for (std::int64_t at = column / 2; at < block.depth;
         at += round_up(block.channels / 2, kPanelWidth)) {
      for (std::int64_t next = row + kStrassenRows; next < end; ++next)
        add(block.x + next * block.x_stride + at);
    }
  }

  Range share_of(int product) const { return part_of(count_, kStrassenProducts, product); }
  const float* const* runs() const { return runs_; }

 private:
  static constexpr int kMost = 192;

  void add(const float* run) {
    if (count_ < kMost) runs_[count_++] = run;
  }

  const float* runs_[kMost];
  int count_ = 0;
};

auto tile_for(int rows, std::int64_t width, bool streams) {
  decltype(&multiply_tile<2, 1, false>) tile = nullptr;
  with_constant<kTileVectors>(width / kLanes, [&](auto vectors) HWY_ATTR {
    tile = streams    ? multiply_tile<kTileRows, vectors, true>
           : rows > 4 ? multiply_tile<kTileRows, vectors, false>
           : rows > 2 ? multiply_tile<4, vectors, false>
                      : multiply_tile<2, vectors, false>;
  });
  return tile;
}

}  // namespace

void combine_panels(const float* pair, std::int64_t depth, std::int64_t width, float* combined) {
  const std::int64_t quarter = depth / 2 * width;
  for (std::int64_t at = 0; at < quarter; at += kLanes) {
    const Vector a = Whole().load(pair + at);
    const Vector c = Whole().load(pair + quarter + at);
    const Vector b = Whole().load(pair + 2 * quarter + at);
    const Vector d = Whole().load(pair + 3 * quarter + at);
    const Vector rights[] = {hn::Add(a, d), a, hn::Sub(b, d), hn::Sub(c, a), d, hn::Add(a, b),
                             hn::Add(c, d)};
#pragma GCC unroll 7
    for (int product = 0; product < kStrassenProducts; ++product)
      Whole().store(rights[product], combined + product * quarter + at);
  }
}

void multiply_by_strassen(const StrassenBlock& block, const Epilogue& epilogue) {
  HWY_ALIGN float products[kStrassenProducts * kTileFloats];
  HWY_ALIGN float values[4 * kTileFloats];
  const auto half = static_cast<int>(block.depth / 2);
  const float* ahead = block.next_panels;
  for (std::int64_t row = 0; row < block.rows; row += kStrassenRows) {
    const auto rows = static_cast<int>(std::min<std::int64_t>(kStrassenRows, block.rows - row));
    const int upper = (rows + 1) / 2;
    combine_rows(block, block.x + row * block.x_stride, upper, rows - upper);
    std::int64_t offsets[kStrassenRows];
    for (int i = 0; i < rows; ++i) offsets[i] = block.offset + (row + i) * block.offset_step;
    // Streaming the next panels takes four tiles of rows. Sooner, they would evict these.
    const bool streams = upper > 4 && block.rows - row < 5 * kStrassenRows + 8 &&
                         ahead < block.next_panels + block.next_floats;
    const float* panel = block.panels;
    for (std::int64_t column = 0; column < block.channels; column += 2 * kPanelWidth) {
      const std::int64_t width = std::min<std::int64_t>(kPanelWidth, (block.channels - column) / 2);
      const Requester requester(block, epilogue, row, offsets, rows, column);
      const auto tile = tile_for(upper, width, streams);
      for (int product = 0; product < kStrassenProducts; ++product, panel += half * width) {
        const Range runs = requester.share_of(product);
        tile(block.lefts + product * kTileRows * half, half, panel, requester.runs() + runs.begin,
             static_cast<int>(runs.size()), ahead, products + product * kTileFloats);
        if (streams) ahead += half * kStreamStep;
      }
      const Corner partial{block.partial + row * block.channels + column, block.channels};
      combine_products(products, upper, rows - upper, width, block.is_first ? Corner{} : partial,
                       block.is_last ? Corner{values, 2 * kPanelWidth} : partial);
      if (block.is_last)
        finish(epilogue, {values, 2 * kPanelWidth, offsets, rows, block.first_channel + column,
                          2 * width, row == 0});
    }
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(combine_panels);
HWY_EXPORT(multiply_by_strassen);

void combine_panels(const float* pair, std::int64_t depth, std::int64_t width, float* combined) {
  HWY_DYNAMIC_DISPATCH(combine_panels)(pair, depth, width, combined);
}

void multiply_by_strassen(const StrassenBlock& block, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(multiply_by_strassen)(block, epilogue);
}

}  // namespace flatout::cpu
#endif
