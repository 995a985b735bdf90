#pragma once

#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// Loads on a stream of its own, beside the step before.
std::unique_ptr<ImageDevice> open_images(Gpu& gpu, const DeviceImageOptions& options);

}  // namespace flatout::cuda
