#pragma once

#include <cstdint>

#include "data/loader.h"
#include "data/sample_order.h"
#include "image/augment/augmenter.h"

namespace flatout {

enum class CacheForm : std::uint8_t {
  none,
  encoded,
  shrunken,  // every sample is shrunk, cached or not, so that results never depend on the cache
  finished,  // without augmentation, a sample is the same in every pass
};

// LoaderOptions, checked and decided.
struct Recipe {
  Preprocessing preprocessing;
  Augmentation augmentation;
  SampleOrder::Kind order = SampleOrder::Kind::stored;
  bool exact = true;
  CacheForm cache_form = CacheForm::none;
  std::int64_t cache_bytes = 0;
};

Recipe make_recipe(const LoaderOptions& options, const Samples& samples);

// The shorter side at which random crops still have about one pixel for each pixel of the input.
int shrunken_side(const Preprocessing& preprocessing);

}  // namespace flatout
