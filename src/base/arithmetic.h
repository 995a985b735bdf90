#pragma once

#include <cstdint>

namespace flatout::inline base {

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  constexpr std::int64_t size() const { return end - begin; }
};

// Part `index` of `count` items cut into `parts` nearly equal ranges that start on multiples of
// `grain`. Parts are empty when there are more of them than grains.
constexpr Range part_of(std::int64_t count, std::int64_t parts, std::int64_t index,
                        std::int64_t grain = 1) {
  const std::int64_t grains = divide_up(count, grain);
  const auto edge = [&](std::int64_t part) {
    const std::int64_t position = grains * part / parts * grain;
    return position < count ? position : count;
  };
  return {edge(index), edge(index + 1)};
}

}  // namespace flatout::inline base
