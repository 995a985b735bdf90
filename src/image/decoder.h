#pragma once

#include "image/codecs/jpeg.h"
#include "image/image.h"
#include "image/raster.h"

namespace flatout::inline image {

// Upright pixels that cover a requested box, and where that box lies in them.
struct ImagePart {
  ImageView pixels;
  Box box;
};

// An image, encoded or not, from which pixels are taken once. One thread reuses a decoder from
// image to image; what it returns is valid until the next `open` or `close`. Faults throw BadImage.
class Decoder {
 public:
  explicit Decoder(PixelRule rule = {}, Scrutiny scrutiny = Scrutiny::usual)
      : raster_(std::move(rule), scrutiny) {}

  // The leading bytes choose the format. `file` must outlive the use of the pixels.
  void open(Bytes file);
  // `ruled`: they have been through the rule already.
  void open(const ImageView& upright, bool ruled = false);
  // Large images take turns, so a thread that shares the work with others has to call this when
  // it is done with an image, whether or not that had a fault.
  void close();

  // After EXIF orientation.
  ImageSize size() const { return size_; }
  const SampleFindings& findings() const { return findings_; }
  // True if any decoder gives the pixels that this one does.
  bool is_plain_baseline_jpeg() const {
    return reading_jpeg_ && jpeg_.is_baseline() && jpeg_.orientation().is_upright() &&
           raster_.rule().keeps_colours();
  }
  // True if there is no memory for all its pixels, so that `whole` is smaller than `size`.
  bool is_reduced() const;
  // About the memory that `whole` takes.
  std::int64_t most_bytes() const;
  ImageView whole();
  // Decodes as little beyond `box` as the format allows, and at a reduced size if the box still
  // spans `needed` pixels.
  ImagePart part(const Box& box, ImageSize needed);

 private:
  int least_jpeg_reduction(double pixels) const;
  std::int64_t jpeg_bytes(std::int64_t pixels) const;
  ImagePart jpeg_part(const Box& box, ImageSize needed);
  ImageView with_chosen_bands(const ImageView& image);

  Raster raster_;
  JpegReader jpeg_;
  bool reading_jpeg_ = false;
  ImageSize size_;
  std::int64_t raster_bytes_ = 0;
  SampleFindings findings_;
  ImageView pixels_;
  MemoryClaim jpeg_claim_{MemoryClaim::For::pixels};
  Buffer stored_;
  Buffer upright_;
  Buffer chosen_;
};

}  // namespace flatout::inline image
