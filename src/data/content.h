#pragma once

#include <cstdint>
#include <vector>

#include "data/samples.h"

// Telling images apart by what they hold. An image that cannot be read has the number 0.

namespace flatout::inline data {

// No more images than this are read before training starts. In larger sets, copies are found as the
// images are loaded, and left out of the scores.
constexpr std::int64_t kMostReadUpFront = 100'000;

// Each sample's Samples::content_key, which reads all of it.
std::vector<std::uint64_t> content_keys(const Samples& samples, Context context);

// Each sample's Source::sketch, which reads little.
std::vector<std::uint64_t> sketches(const Samples& samples, Context context);

struct CopyOf {
  std::uint32_t copy;
  std::uint32_t original;
};

// The samples that have the bytes of an earlier one.
std::vector<CopyOf> find_copies(const Samples& samples, Context context);

// Whether each of some hundred evenly spread `suspects` is among `originals`. Both are parts of one
// data set.
bool are_all_copies(const Samples& suspects, const Samples& originals, Context context);

}  // namespace flatout::inline data
