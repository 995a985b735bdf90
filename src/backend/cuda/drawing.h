#pragma once

#include "backend/cuda/gpu.h"

namespace flatout::cuda {

// Pixels on the device, and the row of the batch that they become.
struct Drawing {
  const std::uint8_t* pixels;
  int height;
  int width;
  int channels;
  int row;
  DeviceImage::Placement placement;
};

// Crops, resizes with antialiasing, mirrors, shifts and flips. `drawings` is on the device.
void draw_images(const Gpu& gpu, const DeviceImageOptions& options, const Drawing* drawings,
                 int count, void* batch);

}  // namespace flatout::cuda
