#pragma once

#include <cstdint>

#include "data/loader.h"

namespace flatout::inline data {

// The steady images per second of a loader alone, over `batches` batches and across epochs if need
// be. `options` are resolved; their `epochs` is ignored. A cache is filled first, in a whole epoch.
double measure_load_rate(const Samples& samples, LoaderOptions options, std::int64_t batches,
                         Context context);

}  // namespace flatout::inline data
