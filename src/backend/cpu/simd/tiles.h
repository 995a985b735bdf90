#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/simd/epilogue.h"

// Matrix products, one register tile at a time, accumulated in fp32. A tile broadcasts single
// values from a few rows of the left matrix, which therefore needs no packing, against whole
// vectors of the right one.

namespace flatout::cpu {

constexpr int kTileRows = 6;

// A packed right matrix is a run of panels, each [depth][width]. The last one is narrower if it
// can be, and padded with zeros to whole vectors.
struct PanelShape {
  int lanes;
  int width;
};
PanelShape panel_shape();

// Packs `depth` rows of a row-major matrix.
void pack_rows(const float* matrix, std::int64_t stride, std::int64_t depth, std::int64_t columns,
               float* panels);

// One task of a convolution. Each row of its left matrix lies in `segments` separate runs.
struct ConvBlock {
  const float* const* sources;  // [tile][segment][kTileRows], filled out to whole tiles
  int segments;
  std::int64_t segment_length;
  const std::int64_t* offsets;  // of each row in the destination
  int rows;
  std::int64_t source_offset;  // added to each of the sources
  const float* panels;         // from the first channel on
  std::int64_t first_channel;
  std::int64_t channels;
  std::int64_t next_floats;  // of panels after these, which the next task will read
  bool is_cached;  // the sources and the destination are so small that they need no prefetching
};
void convolve_block(const ConvBlock& block, const Epilogue& epilogue);

// Rows that the caller will read next. A product asks for them bit by bit, so that they come from
// memory while it computes.
struct Upcoming {
  const float* data = nullptr;
  std::int64_t stride = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

constexpr int kMostUpcoming = 4;
using UpcomingList = std::array<Upcoming, kMostUpcoming>;

// result (+)= left . right
struct Product {
  const float* left;
  std::int64_t left_row_stride;
  std::int64_t left_depth_stride;
  const float* right;
  std::int64_t right_stride;  // 0 if `right` is packed
  float* result;
  std::int64_t result_stride;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool accumulate;
  UpcomingList upcoming;
};
void multiply(const Product& product);

// The same with `right` transposed, so both run along the depth (left_depth_stride is 1).
void multiply_transposed(const Product& product);

}  // namespace flatout::cpu
