#include "backend/cpu/axis.h"

namespace flatout::cpu {

std::vector<Axis> axes_of(const Window& window, Direction direction, std::int64_t extent) {
  if (direction == Direction::forward) {
    Axis axis{.source_step = window.stride, .count = extent};
    for (int tap = 0; tap < window.size; ++tap) axis.taps.push_back({tap - window.padding, tap});
    return {axis};
  }
  std::vector<Axis> axes;
  for (int first = 0; first < window.stride && first < extent; ++first) {
    Axis axis{first, window.stride, 1, divide_up(extent - first, window.stride)};
    for (int tap = window.size - 1; tap >= 0; --tap) {
      const int reach = first + window.padding - tap;
      if (reach % window.stride == 0) axis.taps.push_back({reach / window.stride, tap});
    }
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace flatout::cpu
