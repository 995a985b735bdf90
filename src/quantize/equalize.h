#pragma once

#include "quantize/calibration.h"

namespace flatout::inline quantizing {

// The same function with other weights. Where a batch norm's output reaches only convolutions,
// through ReLUs and max pools, its large channels are scaled down and their weights up. One grid
// then suits all channels better.
Model with_even_channels(Model model, const Calibration& calibration);

}  // namespace flatout::inline quantizing
