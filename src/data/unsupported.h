#pragma once

#include <cstdint>
#include <string>

#include "data/samples.h"
#include "flatout/observer.h"
#include "image/format.h"

namespace flatout::inline data {

// What the sample's name says it is.
Format named_format(const Samples& samples, std::int64_t sample);

// How many of `samples` may be skipped.
std::int64_t allowed_skips(const Samples& samples, const DataOptions& options);

// Counts the samples of types that cannot be decoded, such as DICOM, by their names. Rejects the
// data if they are too many or all of a class. Otherwise warns, and returns true if there are any.
bool check_for_unsupported(const Samples& samples, const DataOptions& options, Observer& observer);

}  // namespace flatout::inline data
