#pragma once

#include "image/codecs/jpeg.h"
#include "image/image.h"

namespace flatout {

// Upright pixels that cover a requested box, and where that box lies in them.
struct ImagePart {
  ImageView pixels;
  Box box;
};

// An image, encoded or not, from which pixels are taken once. One thread reuses a decoder from
// image to image; what it returns is valid until the next `open`. Faults throw BadImage.
class Decoder {
 public:
  // The leading bytes choose the format. `file` must outlive the use of the pixels.
  void open(Bytes file);
  void open(const ImageView& upright);

  // After EXIF orientation.
  ImageSize size() const;
  bool is_upright_baseline_jpeg() const {
    return reading_jpeg_ && jpeg_.is_baseline() && jpeg_.orientation().is_upright();
  }
  ImageView whole();
  // Decodes as little beyond `box` as the format allows, and at a reduced size if the box still
  // spans `needed` pixels.
  ImagePart part(const Box& box, ImageSize needed);

 private:
  JpegReader jpeg_;
  bool reading_jpeg_ = false;
  ImageView pixels_;
  Buffer stored_;
  Buffer upright_;
};

}  // namespace flatout
