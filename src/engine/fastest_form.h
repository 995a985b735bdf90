#pragma once

#include "engine/device.h"

namespace flatout::inline engine {

// How a model should compute for inference here. On a GPU, an int8 model is timed in both forms,
// and computes in the device's floats unless int8 is clearly faster. The observer is told which.
ModelSpec fastest_form(const ModelSpec& spec, int batch_size, Device& device);

}  // namespace flatout::inline engine
