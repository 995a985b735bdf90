#pragma once

#include "image/orientation.h"

namespace flatout {

// From the EXIF chunk, or from EXIF or XMP in a text chunk, wherever in the file they are.
Orientation find_png_orientation(Bytes file);

}  // namespace flatout
