#pragma once

#include "base/arithmetic.h"

// One step of one sample, for a `range` of its `units`. Pointers are to the first unit.

namespace flatout::cpu {

struct CellStep {
  float* gates;  // activated in place
  const float* bias;
  const float* old_cell;  // null in the first step
  float* cell;
  float* hidden;
};
void advance_cells(const CellStep& step, std::int64_t units, Range range);

struct CellStepBack {
  const float* gates;
  const float* old_cell;  // null in the first step
  const float* cell;
  const float* dhidden;
  float* dcell;  // for the new cell, and then for the old one
  float* dgates;
};
void reverse_cells(const CellStepBack& step, std::int64_t units, Range range);

}  // namespace flatout::cpu
