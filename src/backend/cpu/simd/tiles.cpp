#include "backend/cpu/simd/tiles.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/tiles.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/epilogue-inl.h"
#include "backend/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace flatout::cpu::HWY_NAMESPACE {
namespace {

template <bool kStreams, int kRows, int kVectors>
HWY_INLINE void sum_segments(Tile<kRows, kVectors>& tile, const ConvBlock& block,
                             const float* const* sources, const float* panel,
                             const float* const* runs, int run_count, const float* ahead) {
  constexpr int kWidth = kVectors * kLanes;
  const std::int64_t length = block.segment_length;
  tile.clear();
  for (int left = block.segments; left > 0; --left) {
    tile.template add_products<kStreams>(sources, block.source_offset, 1, panel, kWidth,
                                         static_cast<int>(length), Whole(), runs,
                                         left == 1 ? run_count : 0, ahead);
    if (kStreams) ahead += length * kStreamStep;
    sources += kTileRows;
    panel += length * kWidth;
  }
}

template <int kRows, int kVectors, bool kStreams>
HWY_NOINLINE void convolve_tile(const ConvBlock& block, const float* const* sources,
                                const float* panel, const Requests& requests, const float* ahead,
                                float* results) {
  Tile<kRows, kVectors> tile;
  sum_segments<kStreams>(tile, block, sources, panel, requests.runs, requests.count, ahead);
  tile.store(results, kPanelWidth, false, Whole());
}

// The tiles of one row of tiles for some of the block's channels, each stored from its registers.
template <int kRows, int kVectors, bool kStreams>
HWY_NOINLINE HWY_FLATTEN void convolve_and_store(const ConvBlock& block, const PlainEnding& ending,
                                                 int row, Range channels, const float* ahead) {
  const std::int64_t depth = block.segments * block.segment_length;
  for (std::int64_t channel = channels.begin; channel < channels.end; channel += kPanelWidth) {
    Tile<kRows, kVectors> tile;
    sum_segments<kStreams>(tile, block, block.sources + row * block.segments,
                           block.panels + channel * depth, nullptr, 0, ahead);
    ending.finish(tile.sums, block.offsets + row, block.first_channel + channel);
    if (kStreams) ahead += depth * kStreamStep;
  }
}

template <int kRows>
void convolve_row_plainly(const ConvBlock& block, const PlainEnding& ending, int row,
                          std::int64_t first) {
  const std::int64_t whole = block.channels - block.channels % kPanelWidth;
  if (first < whole)
    convolve_and_store<kRows, kTileVectors, false>(block, ending, row, {first, whole}, nullptr);
  with_constant<kTileVectors - 1>(block.channels % kPanelWidth / kLanes, [&](auto
                                                                                 vectors) HWY_ATTR {
    convolve_and_store<kRows, vectors, false>(block, ending, row, {whole, block.channels}, nullptr);
  });
}

// For cached data, a plain epilogue and whole vectors of channels.
void convolve_block_plainly(const ConvBlock& block, const PlainEnding& ending) {
  const std::int64_t depth = block.segments * block.segment_length;
  const float* ahead = block.panels + block.channels * depth;
  std::int64_t tiles_ahead = block.next_floats / std::max<std::int64_t>(1, depth * kStreamStep);
  int row = 0;
  for (; block.rows - row > 4; row += kTileRows) {
    const std::int64_t streaming = std::min(tiles_ahead, block.channels / kPanelWidth);
    if (streaming > 0)
      convolve_and_store<kTileRows, kTileVectors, true>(block, ending, row,
                                                        {0, streaming * kPanelWidth}, ahead);
    ahead += streaming * depth * kStreamStep;
    tiles_ahead -= streaming;
    convolve_row_plainly<kTileRows>(block, ending, row, streaming * kPanelWidth);
  }
  if (block.rows - row > 2) return convolve_row_plainly<4>(block, ending, row, 0);
  if (block.rows > row) convolve_row_plainly<2>(block, ending, row, 0);
}

HWY_INLINE auto tile_for(int rows, std::int64_t channels, bool streams) {
  decltype(&convolve_tile<2, 1, false>) tile = nullptr;
  with_constant<kTileVectors>(divide_up(channels, kLanes), [&](auto vectors) HWY_ATTR {
    tile = streams    ? convolve_tile<kTileRows, vectors, true>
           : rows > 4 ? convolve_tile<kTileRows, vectors, false>
           : rows > 2 ? convolve_tile<4, vectors, false>
                      : convolve_tile<2, vectors, false>;
  });
  return tile;
}

// What the tile at `row` will touch. A shallow tile ends before memory answers, so each asks for
// the memory of one in the next band.
HWY_INLINE Requests requests_for(const ConvBlock& block, const Epilogue& epilogue, int row,
                                 std::int64_t channel, Range runs) {
  Requests requests;
  const int rows = std::min(block.rows - row, kTileRows);
  if (rows <= 0 || block.is_cached) return requests;
  for_each_touched_row(epilogue, block.offsets + row, rows, channel,
                       [&](const float* touched) HWY_ATTR { requests.add(touched); });
  for (std::int64_t run = runs.begin; run < runs.end; ++run) {
    for (int next = row; next < row + rows && !requests.is_full(); ++next)
      requests.add(block.sources[next] + block.source_offset + run * kPanelWidth);
  }
  return requests;
}

template <int kRows, int kVectors, class Lanes>
HWY_NOINLINE void multiply_tile(const Product& product, const float* left, const float* right,
                                std::int64_t right_step, float* result, Lanes lanes,
                                const Requests& requests) {
  const float* rows[kRows];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    rows[row] = left + row * product.left_row_stride;
    prefetch_run(result + row * product.result_stride);
  }
  Tile<kRows, kVectors> tile;
  tile.clear();
  tile.template add_products<false>(rows, 0, product.left_depth_stride, right, right_step,
                                    static_cast<int>(product.depth), lanes, requests.runs,
                                    requests.count);
  tile.store(result, product.result_stride, product.accumulate, lanes);
}

// Spreads the requests for a product's upcoming rows over its tiles.
class Lookahead {
 public:
  Lookahead(const UpcomingList& upcoming, std::int64_t tiles) : left_(upcoming) {
    for (std::size_t i = 0; i < left_.size(); ++i) {
      if (left_[i].rows > 0)
        shares_[i] = divide_up(left_[i].rows * divide_up(left_[i].columns, kPanelWidth), tiles);
    }
  }

  // Those of the next tile.
  HWY_INLINE const Requests& advance() {
    requests_.count = 0;
    for (std::size_t i = 0; i < left_.size(); ++i) {
      Upcoming& left = left_[i];
      for (std::int64_t run = 0; run < shares_[i] && left.rows > 0 && !requests_.is_full(); ++run) {
        requests_.add(left.data + columns_[i]);
        if ((columns_[i] += kPanelWidth) < left.columns) continue;
        columns_[i] = 0;
        if (--left.rows > 0) left.data += left.stride;
      }
    }
    return requests_;
  }

 private:
  UpcomingList left_;
  std::array<std::int64_t, kMostUpcoming> shares_{};  // runs for each tile
  std::array<std::int64_t, kMostUpcoming> columns_{};
  Requests requests_;
};

template <int kRows>
void multiply_rows(const Product& product, Lookahead& lookahead, const float* left, float* result) {
  for (std::int64_t column = 0; column < product.columns; column += kPanelWidth) {
    const std::int64_t width = std::min<std::int64_t>(kPanelWidth, product.columns - column);
    const Requests& requests = lookahead.advance();
    const bool packed = product.right_stride == 0;
    const float* right = product.right + (packed ? column * product.depth : column);
    const std::int64_t step = packed ? round_up(width, kLanes) : product.right_stride;
    with_constant<kTileVectors>(width / kLanes, [&](auto vectors) HWY_ATTR {
      multiply_tile<kRows, vectors>(product, left, right, step, result + column, Whole(), requests);
    });
    if (const int rest = static_cast<int>(width % kLanes); rest > 0) {
      const std::int64_t done = width - rest;
      multiply_tile<kRows, 1>(product, left, right + done, step, result + column + done, Part{rest},
                              requests);
    }
  }
}

// Dot products of kRows left rows with four right rows: seven loads feed twelve FMAs.
constexpr int kDotRows = 3;
constexpr int kDotColumns = 4;

template <int kRows, class Lanes>
HWY_INLINE void add_dots(Tile<kRows, kDotColumns>& tile, const float* const* left,
                         const float* const* right, std::int64_t at, Lanes lanes) {
  Vector down[kRows];
#pragma GCC unroll 3
  for (int row = 0; row < kRows; ++row) down[row] = lanes.load(left[row] + at);
#pragma GCC unroll 4
  for (int column = 0; column < kDotColumns; ++column) {
    const Vector across = lanes.load(right[column] + at);
#pragma GCC unroll 3
    for (int row = 0; row < kRows; ++row) {
      tile.sums[row][column] = hn::MulAdd(down[row], across, tile.sums[row][column]);
    }
  }
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void store_four_sums(const Vector* four, float* totals) {
  for (int i = 0; i < 4; ++i) totals[i] = sum_of(four[i]);
}
#else
template <class Tag>
HWY_INLINE void store_folded(Tag tag, hn::Vec<Tag> blocks, float* totals) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(blocks, tag, totals);
  } else {
    const hn::Half<Tag> half;
    store_folded(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)), totals);
  }
}

// Sums the lanes of four vectors together, in a third of the steps that they take one by one.
HWY_INLINE void store_four_sums(const Vector* four, float* totals) {
  const auto merge = [](Vector a, Vector b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(Floats(), a, b), hn::InterleaveUpper(Floats(), a, b));
  };
  store_folded(Floats(), merge(merge(four[0], four[2]), merge(four[1], four[3])), totals);
}
#endif

template <int kRows>
HWY_NOINLINE void dot_tile(const Product& product, std::int64_t first_row,
                           std::int64_t first_column) {
  // Between them, the first two tiles of a column ask for the next one.
  constexpr int kAheadRows = kRows == 1 ? kDotColumns : kDotColumns / 2;
  const float* left[kRows];
  const float* right[kDotColumns];
  const float* ahead[kAheadRows];
#pragma GCC unroll 3
  for (int row = 0; row < kRows; ++row) {
    left[row] = product.left + (first_row + row) * product.left_row_stride;
  }
#pragma GCC unroll 4
  for (int column = 0; column < kDotColumns; ++column) {
    right[column] =
        product.right + std::min(first_column + column, product.columns - 1) * product.right_stride;
  }
#pragma GCC unroll 4
  for (int row = 0; row < kAheadRows; ++row) {
    const std::int64_t next =
        first_column + kDotColumns + (row + (first_row > 0 ? kAheadRows : 0)) % kDotColumns;
    ahead[row] = product.right + std::min(next, product.columns - 1) * product.right_stride;
  }
  Tile<kRows, kDotColumns> tile;
  tile.clear();
  const std::int64_t depth = product.depth;
  const std::int64_t whole = depth - depth % kLanes;
  if (whole < depth) add_dots(tile, left, right, whole, Part{static_cast<int>(depth - whole)});
  for (std::int64_t at = 0; at < whole; at += kLanes) {
#pragma GCC unroll 4
    for (const float* row : ahead) __builtin_prefetch(row + at);
    add_dots(tile, left, right, at, Whole());
  }

  float totals[kRows * kDotColumns];
#pragma GCC unroll 3
  for (int row = 0; row < kRows; ++row) store_four_sums(tile.sums[row], totals + row * kDotColumns);
  const std::int64_t columns = std::min<std::int64_t>(kDotColumns, product.columns - first_column);
  for (int row = 0; row < kRows; ++row) {
    float* result = product.result + (first_row + row) * product.result_stride + first_column;
    for (int column = 0; column < columns; ++column) {
      result[column] =
          totals[row * kDotColumns + column] + (product.accumulate ? result[column] : 0);
    }
  }
}

}  // namespace

PanelShape panel_shape() { return {kLanes, kPanelWidth}; }

void pack_rows(const float* matrix, std::int64_t stride, std::int64_t depth, std::int64_t columns,
               float* panels) {
  const std::int64_t whole = columns - columns % kPanelWidth;
  const std::int64_t last_width = round_up(columns - whole, kLanes);
  for (std::int64_t row = 0; row < depth; ++row, matrix += stride) {
    for (std::int64_t column = 0; column < whole; column += kPanelWidth) {
      float* to = panels + column * depth + row * kPanelWidth;
#pragma GCC unroll 4
      for (int at = 0; at < kPanelWidth; at += kLanes) {
        Whole().store(Whole().load(matrix + column + at), to + at);
      }
    }
    for_each_vector(columns - whole, [&](std::int64_t at, auto lanes) HWY_ATTR {
      Whole().store(lanes.load(matrix + whole + at),
                    panels + whole * depth + row * last_width + at);
    });
  }
}

// A band's rows stay in the first-level cache while the block's panels stream from the second.
void convolve_block(const ConvBlock& block, const Epilogue& epilogue) {
  if (block.is_cached && epilogue.is_plain() && block.channels % kLanes == 0)
    return convolve_block_plainly(block, PlainEnding(epilogue));
  // A band is one tile or, where tiles are so shallow that starting an epilogue would show, a few.
  constexpr int kShallow = 64;
  constexpr int kMostBandRows = 4 * kTileRows;
  HWY_ALIGN float values[kMostBandRows * kPanelWidth];
  const std::int64_t depth = block.segments * block.segment_length;
  const int band = depth <= kShallow ? kMostBandRows : kTileRows;
  const std::int64_t end = block.first_channel + block.channels;
  const float* ahead = block.panels + round_up(block.channels, kLanes) * depth;
  std::int64_t ahead_left = block.next_floats;
  // The next band's sources are shared out among this one's panels.
  const std::int64_t runs = block.segments == 1 ? divide_up(block.segment_length, kPanelWidth) : 0;
  const std::int64_t share = divide_up(runs, divide_up(block.channels, kPanelWidth));
  for (int first = 0; first < block.rows; first += band) {
    const int last = std::min(block.rows, first + band);
    Range own_runs;
    for (std::int64_t channel = block.first_channel; channel < end; channel += kPanelWidth) {
      const std::int64_t channels = std::min<std::int64_t>(kPanelWidth, end - channel);
      own_runs = {own_runs.end, std::min(runs, own_runs.end + share)};
      for (int row = first; row < last; row += kTileRows) {
        const Requests requests = requests_for(block, epilogue, row + band, channel, own_runs);
        const bool streams = last - row > 4 && ahead_left >= depth * kStreamStep;
        tile_for(last - row, channels, streams)(
            block, block.sources + row * block.segments,
            block.panels + (channel - block.first_channel) * depth, requests, ahead,
            values + (row - first) * kPanelWidth);
        if (!streams) continue;
        ahead += depth * kStreamStep;
        ahead_left -= depth * kStreamStep;
      }
      finish(epilogue, {values, kPanelWidth, block.offsets + first, last - first, channel, channels,
                        first == 0});
    }
  }
}

void multiply(const Product& product) {
  Lookahead lookahead(product.upcoming,
                      divide_up(product.rows, kTileRows) * divide_up(product.columns, kPanelWidth));
  // The last two tiles share their rows evenly: a tile of one or two cannot keep the FMAs busy.
  for (std::int64_t row = 0; row < product.rows;) {
    const std::int64_t left = product.rows - row;
    const std::int64_t rows = left > kTileRows && left < 2 * kTileRows
                                  ? left / 2
                                  : std::min<std::int64_t>(left, kTileRows);
    with_constant<kTileRows>(rows, [&](auto count) HWY_ATTR {
      multiply_rows<count>(product, lookahead, product.left + row * product.left_row_stride,
                           product.result + row * product.result_stride);
    });
    row += rows;
  }
}

void multiply_transposed(const Product& product) {
  const std::int64_t tiles = divide_up(product.rows, kDotRows);
  for (std::int64_t column = 0; column < product.columns; column += kDotColumns) {
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      const Range rows = part_of(product.rows, tiles, tile);
      with_constant<kDotRows>(
          rows.size(), [&](auto count) HWY_ATTR { dot_tile<count>(product, rows.begin, column); });
    }
  }
}

}  // namespace flatout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace flatout::cpu {

HWY_EXPORT(panel_shape);
HWY_EXPORT(pack_rows);
HWY_EXPORT(convolve_block);
HWY_EXPORT(multiply);
HWY_EXPORT(multiply_transposed);

PanelShape panel_shape() { return HWY_DYNAMIC_DISPATCH(panel_shape)(); }

void pack_rows(const float* matrix, std::int64_t stride, std::int64_t depth, std::int64_t columns,
               float* panels) {
  HWY_DYNAMIC_DISPATCH(pack_rows)(matrix, stride, depth, columns, panels);
}

void convolve_block(const ConvBlock& block, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(convolve_block)(block, epilogue);
}

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply)(product); }

void multiply_transposed(const Product& product) {
  HWY_DYNAMIC_DISPATCH(multiply_transposed)(product);
}

}  // namespace flatout::cpu
#endif
