#pragma once

#include "image/decoder.h"
#include "image/framing.h"
#include "image/taps.h"

namespace flatout::inline image {

// Takes an opened decoder's image to a canvas, converting to the canvas's channels. One thread
// reuses it, and it allocates only for an image larger than any before.
class Resizer {
 public:
  // The bytes that Pillow's convert, crop and resize give, unless the image had to be reduced.
  void exact(Decoder& image, const Framing& framing, Interpolation interpolation, const Canvas& to);
  // Decodes only what is kept, at a reduced size where that is enough.
  void fast(Decoder& image, const Framing& framing, Interpolation interpolation, const Canvas& to);
  // The whole image with its shorter side at most `side`, in at most `channels` channels.
  ImageView shrink(Decoder& image, int side, int channels, Buffer& buffer);
  // Frees what a large image has left behind.
  void trim();

 private:
  void resize_part(const ImagePart& part, Interpolation interpolation, bool mirror,
                   const Canvas& to);
  void resample_exactly(const ImageView& from, const Axis& down, const Axis& across,
                        Interpolation interpolation, bool down_first, const Canvas& to);
  template <class Resample>
  void in_fewest_channels(ImageView from, const Canvas& to, const Resample& resample);

  ExactTaps exact_down_;
  ExactTaps exact_across_;
  FastTaps fast_down_;
  FastTaps fast_across_;
  Buffer grey_;
  Buffer between_;
};

}  // namespace flatout::inline image
