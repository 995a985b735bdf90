#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "image/image.h"

namespace flatout::inline image {

// A file that can be read anywhere. `read` throws BadImage.
struct SeekableFile {
  std::int64_t size = 0;
  std::function<void(std::uint8_t* out, std::int64_t offset, std::int64_t count)> read;
};

struct FrameScaling {
  // From a frame's upright size to the one that is wanted. Empty: it keeps its size.
  std::function<ImageSize(ImageSize)> size_for;
  bool bicubic = true;
};

// The picture of an MP4, MOV, AVI, MKV or WebM file, for one thread. Faults throw BadImage.
class Video {
 public:
  virtual ~Video() = default;

  virtual double seconds() const = 0;

  // Calls take(place, frame) with the upright RGB frame that is on show at each of the ascending
  // `times`, which count from the first frame. The last frame stays valid until the next call.
  virtual void read(std::span<const double> times, const FrameScaling& scaling,
                    const std::function<void(int, const ImageView&)>& take) = 0;
};

// What the module that holds FFmpeg offers.
using OpenVideo = void(SeekableFile file, std::unique_ptr<Video>& video);

}  // namespace flatout::inline image
