#pragma once

#include <optional>

#include "backend/cuda_module.h"

namespace flatout::cuda {

// Throws Unavailable unless there is a driver that is new enough, and a card.
int count_cards();
std::vector<CudaCard> list_cards();
// Such as "13.0".
std::string driver_version();

// NVML's share of the last moments in which a kernel ran.
std::optional<double> utilization_of(int card);

}  // namespace flatout::cuda
