#pragma once

#include <cstdint>

#include "image/image.h"
#include "image/orientation.h"

namespace flatout {

// An image as its file lays it out. Alpha has been dropped.
struct StoredImage {
  ImageView pixels;
  Orientation orientation;
};

// Throws BadImage unless a header's size is within the limits. Call before allocating.
ImageSize checked_size(std::int64_t height, std::int64_t width);

[[noreturn]] void refuse_cut_off();

// Each decodes the file's first image into `buffer`, or throws BadImage.
StoredImage decode_png(Bytes file, Buffer& buffer);
StoredImage decode_bmp(Bytes file, Buffer& buffer);
StoredImage decode_webp(Bytes file, Buffer& buffer);
StoredImage decode_tiff(Bytes file, Buffer& buffer);
StoredImage decode_gif(Bytes file, Buffer& buffer);

}  // namespace flatout
