#pragma once

#include <map>
#include <set>
#include <string>

#include "ops/byte_grid.h"

namespace flatout::inline models {

// What `quantize` did to a model, whose weights are then the rounded ones.
struct Quantization {
  int bits = 0;                           // 0 if it did nothing
  std::set<std::string> int8_layers;      // that compute in int8
  std::map<std::string, ByteGrid> grids;  // of the layers whose output is rounded, and the input
};

}  // namespace flatout::inline models
