#pragma once

#include "flatout/compute.h"
#include "models/architecture.h"

namespace flatout::inline engine {

// Every kind of fusion that a ResNet has, at a size that the reference can run.
ArchitecturePtr small_residual_network();

// Runs the quick self-test, unless it has passed on this `description` before or
// $FLATOUT_SELFTEST is "off". Throws if it fails.
void test_if_new(const ComputeOptions& options, const std::string& description, Observer& observer);

}  // namespace flatout::inline engine
