#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"

namespace flatout::inline image {

// An image that the loader leaves to the device, and what to make of it.
struct DeviceImage {
  int row = 0;  // in its batch
  std::int64_t sample = 0;
  // An upright JPEG file if `channels` is 0; otherwise pixels without gaps.
  std::span<const std::uint8_t> bytes;
  int height = 0;
  int width = 0;
  int channels = 0;

  // This box is resized to the network's input, mirrored, shifted, and last flipped upside down.
  struct Placement {
    float top, left, height, width;
    bool mirror, flip;
    int shift_down, shift_right;
  } placement{};
};

struct DeviceImageOptions {
  int height = 0;  // of the network's input
  int width = 0;
  int channels = 0;
  bool bicubic = true;
  std::int64_t samples = 0;
  std::int64_t resident_bytes = 0;  // pixels stay on the device, by sample, up to this much
};

// Decodes, crops and resizes on a device, one batch at a time.
class ImageDevice {
 public:
  virtual ~ImageDevice() = default;

  virtual bool decodes_jpeg() const = 0;
  // Starts on a batch; the images' bytes may then be reused. Returns the rows that it refuses.
  virtual std::vector<int> load(std::span<const DeviceImage> images) = 0;
  // Enqueues writing those of `images` that lie in `rows`, the first of which is at `pixels`. They
  // are of the batch loaded last, and are known by their samples.
  virtual void draw(std::span<const DeviceImage> images, Range rows, void* pixels) = 0;
};

}  // namespace flatout::inline image
