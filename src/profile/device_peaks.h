#pragma once

#include "engine/device.h"
#include "flatout/doctor.h"
#include "runtime/program.h"

namespace flatout::inline profile {

// What a step carries out, and how long it takes.
struct StepWork {
  double flops = 0;
  double bytes = 0;
  double seconds = 0;

  void add(const LaunchTime& launch, double repeats) {
    flops += repeats * launch.flops * launch.product_share;
    bytes += repeats * launch.bytes;
  }
};

// Gives `found` the device, its rates in that step and its peaks. Those are the rates of a large
// 1x1 convolution and of adding two tensors that no cache holds, unless the step's own are higher.
void rate_the_device(Device& device, const StepWork& step, Diagnosis& found);

}  // namespace flatout::inline profile
