#pragma once

#include <cstdint>

#include "image/image.h"
#include "image/orientation.h"
#include "image/raster.h"

namespace flatout::inline image {

// Throws BadImage unless a header's size is within the limits. Call before allocating.
ImageSize checked_size(std::int64_t height, std::int64_t width);

[[noreturn]] void refuse_cut_off();

// Each puts the file's first image into `raster`, as the file lays it out, or throws BadImage.
Orientation decode_png(Bytes file, Raster& raster);
Orientation decode_bmp(Bytes file, Raster& raster);
Orientation decode_webp(Bytes file, Raster& raster);
Orientation decode_tiff(Bytes file, Raster& raster);
Orientation decode_gif(Bytes file, Raster& raster);
Orientation decode_netpbm(Bytes file, Raster& raster);
// HEIC and AVIF. Throws Unavailable without the module that holds libheif.
Orientation decode_heif(Bytes file, Raster& raster);

}  // namespace flatout::inline image
