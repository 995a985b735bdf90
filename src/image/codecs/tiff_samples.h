#pragma once

#include <tiffio.h>

#include <vector>

#include "image/raster.h"

namespace flatout::inline image {

// The library allocates a strip or a tile whole, and trusts the header for its size.
constexpr std::uint64_t kMostTiffBlockBytes = 2'000'000'000;

// A field of one number, or its default.
template <class Number>
Number tiff_field(TIFF* tiff, ttag_t tag, Number otherwise = 0) {
  TIFFGetFieldDefaulted(tiff, tag, &otherwise);
  return otherwise;
}

[[noreturn]] void refuse_tiff_pixels();

// True if the current page holds grey, RGB or unnamed bands of at least 8 bits.
bool has_plain_samples(TIFF* tiff);

// Reads such a page as it is stored. Several `pages` are the bands of one image, and alike.
void read_plain_samples(TIFF* tiff, const std::vector<toff_t>& pages, Raster& raster);

}  // namespace flatout::inline image
