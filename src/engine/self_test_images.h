#pragma once

#include "engine/device.h"

namespace flatout::inline engine {

// Compares the batches that a device decodes, crops or keeps with those that the CPU makes. It has
// no row for what the device leaves to the CPU.
std::vector<SelfTestRow> check_images(Device& device);

}  // namespace flatout::inline engine
