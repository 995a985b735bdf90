#pragma once

#include "data/samples.h"
#include "flatout/inference.h"

namespace flatout::inline data {

// Unlabelled copies of the images, named by their index. Throws InputError if pixels do not fit
// their sizes.
Samples samples_in_memory(std::span<const ImageData> images);

}  // namespace flatout::inline data
