#pragma once

#include <cstdint>

#include "backend/cpu/simd/epilogue.h"
#include "backend/cpu/simd/tiles.h"

// One level of Strassen's method, which makes a product of 2x2 blocks from 7 products in place of
// 8. The blocks are two tiles of rows, the two halves of some depth, and two panels of columns.

namespace flatout::cpu {

constexpr int kStrassenProducts = 7;
constexpr int kStrassenRows = 2 * kTileRows;

// Turns two panels of [depth][width] into seven of [depth / 2][width].
void combine_panels(const float* pair, std::int64_t depth, std::int64_t width, float* combined);

// Some rows times some columns, over one slice of the depth.
struct StrassenBlock {
  const float* x;  // at the first row, and at the start of the slice
  std::int64_t x_stride;
  std::int64_t rows;
  std::int64_t depth;     // an even number of vectors
  std::int64_t channels;  // likewise
  const float* panels;    // from combine_panels, pair after pair
  const float* next_panels;
  std::int64_t next_floats;  // of those, which will be wanted after these
  std::int64_t offset;       // of the first row in the destination
  std::int64_t offset_step;
  std::int64_t first_channel;
  bool is_first;  // of the slices
  bool is_last;
  float* partial;  // [rows][channels], which holds the sums from slice to slice
  float* lefts;    // room for [kStrassenProducts][kTileRows][depth / 2]
};
void multiply_by_strassen(const StrassenBlock& block, const Epilogue& epilogue);

}  // namespace flatout::cpu
