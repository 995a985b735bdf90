#pragma once

#include "image/image.h"

namespace flatout::inline image {

// How stored pixels become upright: mirror the stored axes as told, then swap them.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;

  // From EXIF's or TIFF's value, 1 to 8. Any other means upright.
  static Orientation from_tag(unsigned value);
  // From an EXIF block, with or without its "Exif" prefix, or from an XMP packet if that block
  // does not say. Either may be empty or damaged.
  static Orientation from_metadata(Bytes exif, Bytes xmp);

  bool is_upright() const { return !mirror_x && !mirror_y && !transpose; }
  // Works in both directions.
  ImageSize turn(ImageSize size) const;
  Box to_stored(Box upright, ImageSize stored_size) const;
  Box to_upright(Box stored, ImageSize stored_size) const;
  ImageView make_upright(const ImageView& stored, Buffer& buffer) const;
};

}  // namespace flatout::inline image
