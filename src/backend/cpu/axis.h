#pragma once

#include <vector>

#include "backend/cpu/convolution.h"

namespace flatout::cpu {

// The destination pixels along one axis that use the same taps: first, first + step, and so on.
struct Axis {
  struct Tap {
    int offset;  // in the source, from position x source_step
    int index;   // in the window
  };
  int first = 0;
  int step = 1;
  int source_step = 1;
  std::int64_t count = 0;
  std::vector<Tap> taps;
};

// Forward there is one. A data gradient has one for each remainder by the stride, in order. Taps
// are listed by rising offset.
std::vector<Axis> axes_of(const Window& window, Direction direction, std::int64_t extent);

}  // namespace flatout::cpu
