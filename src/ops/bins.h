#pragma once

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "ops/window.h"

namespace flatout::inline ops {

// What each output of an average pool covers, along one axis.
struct Bins {
  std::optional<Window> window;  // unset if the pool is adaptive
  std::int64_t inputs;
  std::int64_t outputs;

  struct Bin {
    Range inside;
    std::int64_t divisor;  // counts padding, but not what hangs over it
  };

  constexpr Bin operator[](std::int64_t output) const {
    if (!window) {
      const Range inside{output * inputs / outputs, divide_up((output + 1) * inputs, outputs)};
      return {inside, inside.size()};
    }
    const std::int64_t begin = output * window->stride - window->padding;
    const std::int64_t end = std::min(begin + window->size, inputs + window->padding);
    return {{std::max<std::int64_t>(begin, 0), std::min(end, inputs)}, end - begin};
  }
};

}  // namespace flatout::inline ops
