#pragma once

#include "image/orientation.h"

namespace flatout::inline image {

// From the EXIF chunk, or from EXIF or XMP in a text chunk, wherever in the file they are.
Orientation find_png_orientation(Bytes file);

}  // namespace flatout::inline image
