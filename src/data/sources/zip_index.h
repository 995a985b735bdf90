#pragma once

#include "data/sources/archive.h"

namespace flatout::inline data {

// Reads the central directory of a zip or zip64 file. libzip is not used because it tells no
// offsets, and its handles cannot be shared by the loader's threads. Throws BadImage.
ArchiveIndex index_zip(const InputFile& file);

}  // namespace flatout::inline data
