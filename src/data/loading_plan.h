#pragma once

#include <cstdint>

#include "data/loader.h"
#include "data/sample_order.h"
#include "image/augment/augmenter.h"

namespace flatout::inline data {

enum class CacheForm : std::uint8_t {
  none,
  encoded,
  shrunken,  // every sample is shrunk, cached or not, so that results never depend on the cache
  finished,  // without augmentation, a sample is the same in every pass
};

// LoaderOptions, checked and decided.
struct LoadingPlan {
  Preprocessing preprocessing;
  Augmentation augmentation;
  SampleOrder::Kind order = SampleOrder::Kind::stored;
  bool exact = true;
  CacheForm cache_form = CacheForm::none;
  std::int64_t cache_bytes = 0;
  int shrunken_side = 0;
  bool resident = false;    // the device keeps the pixels, and crops them
  double device_share = 0;  // of the JPEGs, which it then decodes and crops
};

LoadingPlan make_loading_plan(const LoaderOptions& options, const Samples& samples);

// What --cache comes to for one rank.
std::int64_t cache_limit(const DataOptions& data, const CacheRoom& room);

// About what a typical image takes as shrunken pixels.
std::int64_t shrunken_bytes(const ImageSurvey& survey, const Preprocessing& preprocessing);

// The shorter side at which random crops still have about one pixel for each pixel of the input.
int shrunken_side(const Preprocessing& preprocessing);

}  // namespace flatout::inline data
