#pragma once

#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// It gives the reading before the last, so that the device has work left while the host waits.
std::unique_ptr<Gauge> make_late_gauge(Gpu& gpu, const void* device, std::int64_t bytes);

}  // namespace flatout::cuda
