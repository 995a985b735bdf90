#pragma once

#include <array>
#include <functional>

#include "ops/window.h"

namespace flatout {

// Forward, data gradient and weight gradient of one NHWC layer by oneDNN, ready to run on memory
// of their own. Weights are already in the layout that oneDNN likes best.
std::array<std::function<void()>, 3> onednn_convolutions(const Shape& x, const Shape& y,
                                                         const Window& window);

}  // namespace flatout
