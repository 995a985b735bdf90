#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "ops/byte_grid.h"
#include "ops/clamp.h"

// Products of unsigned activations and signed weights, four to a lane. With VNNI that is one
// instruction. Without, vpmaddubsw would saturate, so bytes are widened to 16-bit words, and
// Winograd's inner product halves the multiplications:
//   x0 w0 + x2 w2 = (x0 + w2) (x2 + w0) - x0 x2 - w0 w2
// The last two terms are summed once for each row and each filter. The result is exact.

namespace flatout::cpu {

constexpr int kQuad = 4;  // bytes in a lane

// Whether VNNI is used where there is any. Tests turn it off to reach the other path.
bool& uses_vnni();
bool has_vnni();

// With room to read whole vectors beyond the end.
constexpr std::int64_t words_in_row(std::int64_t depth) { return round_up(depth, 32) + 32; }

// One task. Each row of its left matrix is `segments` runs that lie `segment_stride` apart.
struct Int8Block {
  const std::uint8_t* const* sources;  // of each row, filled out to whole tiles
  int rows;
  int segments;
  std::int64_t segment_stride;
  std::int64_t segment_quads;
  std::int16_t* words;  // scratch for a tile's rows; null with VNNI

  // From the block's first filter on. Panels are as wide as panel_shape's: [quad][filter][4] bytes
  // with VNNI, and otherwise [pair][filter][2] words.
  const std::int8_t* panels;
  const std::int32_t* starts;  // of each sum, which takes out the activations' zero and w0 w2
  const float* steps;
  const float* bias;  // may be null
  std::int64_t filters;
  std::int64_t next_bytes;  // of weights after these, which the next task will read

  // At the block's first row and filter. One of each pair at most is set.
  const std::uint8_t* byte_residual;
  const float* residual;
  std::uint8_t* byte_y;
  float* y;
  std::int64_t y_stride;

  float x_scale;
  ByteGrid residual_grid;
  ByteGrid y_grid;  // for fp32, the default one
  Clamp clamp;
};
void multiply_int8(const Int8Block& block);

void quantize(const float* from, ByteGrid grid, std::int64_t count, std::uint8_t* to);
void dequantize(const std::uint8_t* from, ByteGrid grid, std::int64_t count, float* to);
// to = max(to, from)
void raise_to(const std::uint8_t* from, std::int64_t count, std::uint8_t* to);

}  // namespace flatout::cpu
