#pragma once

#include <span>
#include <string>

#include "image/raster.h"

// What a selection of the training images says about the rule for all of them.

namespace flatout::inline data {

// One range for those of the images that are deep. It leaves out lone pixels, marks for "no data"
// and the odd image that is far from the others. `earlier` is kept if it still fits.
std::optional<ValueRange> choose_range(std::span<const SampleFindings> images,
                                       const std::optional<ValueRange>& earlier = {});

// Why flatout cannot tell which bands are meant, with the flags that do; or nothing.
std::string doubt_about_bands(std::span<const SampleFindings> images, const PixelRule& rule);

}  // namespace flatout::inline data
