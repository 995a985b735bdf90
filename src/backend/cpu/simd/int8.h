#pragma once

#include <cstdint>

#include "ops/activation.h"
#include "ops/byte_grid.h"

// Products of unsigned activations and signed weights, four to a lane. With VNNI that is one
// instruction. Without, bytes are widened first, because the quicker vpmaddubsw saturates.

namespace flatout::cpu {

constexpr int kQuad = 4;  // bytes in a lane

// Whether VNNI is used where there is any. Tests turn it off to reach the other path.
bool& uses_vnni();

// One task. Each row of its left matrix is `segments` runs that lie `segment_stride` apart.
struct Int8Block {
  const std::uint8_t* const* sources;  // of each row, filled out to whole tiles
  int rows;
  int segments;
  std::int64_t segment_stride;
  std::int64_t segment_quads;

  // From the block's first filter on. Panels are [quad][filter][kQuad], as wide as panel_shape's.
  const std::int8_t* panels;
  const std::int32_t* starts;  // of each sum, which takes the activations' zero out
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
  Activation activation;
};
void multiply_int8(const Int8Block& block);

void quantize(const float* from, ByteGrid grid, std::int64_t count, std::uint8_t* to);
void dequantize(const std::uint8_t* from, ByteGrid grid, std::int64_t count, float* to);
// to = max(to, from)
void raise_to(const std::uint8_t* from, std::int64_t count, std::uint8_t* to);

}  // namespace flatout::cpu
