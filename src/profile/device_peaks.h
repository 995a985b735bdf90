#pragma once

#include "engine/device.h"

namespace flatout::inline profile {

struct DevicePeaks {
  double flops_per_second = 0;  // of a large 1x1 convolution, in the device's precision
  double bytes_per_second = 0;  // of adding two tensors that no cache holds
};

DevicePeaks measure_peaks(Device& device);

}  // namespace flatout::inline profile
