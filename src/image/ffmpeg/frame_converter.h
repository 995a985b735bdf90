#pragma once

#include <array>

#include "image/ffmpeg/owned.h"
#include "image/orientation.h"
#include "image/video.h"

namespace flatout::ffmpeg {

// Turns a stream's frames into what a player shows: upright RGB with square pixels.
class FrameConverter {
 public:
  explicit FrameConverter(const AVStream& stream);

  // Valid until the next call.
  ImageView convert(const AVFrame& frame, const FrameScaling& scaling);

 private:
  void prepare(const AVFrame& frame, ImageSize size, bool bicubic);

  Orientation orientation_;
  AVRational pixel_shape_;  // the container's, which overrules the codec's
  std::array<int, 8> prepared_for_{};
  Owned<SwsContext> scaler_;
  Buffer stored_;
  Buffer upright_;
};

}  // namespace flatout::ffmpeg
