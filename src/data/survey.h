#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/samples.h"
#include "image/pixel_rule.h"

namespace flatout::inline data {

// What a fixed, evenly spread selection of the images is like, under their pixel rule.
struct ImageSurvey {
  int median_height = 0;
  int median_width = 0;
  double median_aspect = 1;  // of width over height; the median sides may be of different images
  bool grey = false;         // none has colour
  std::vector<float> mean;   // per channel (1 if grey, else 3), of pixels scaled to [0, 1]
  std::vector<float> deviation;  // likewise; never 0
  std::int64_t mean_file_bytes = 0;
  std::int64_t large_image_bytes = 0;  // what loading takes besides, if the images are large
  PixelRule rule;
  bool of_clips = false;  // then all this is of their middle frames
};

struct RuleRequest {
  PixelRule given;        // the images decide what this leaves open,
  bool is_final = false;  // unless it is final
  PixelRule earlier;      // that of the starting model, which is kept where it fits the images
};

PixelFlags pixel_flags(const ReadOptions& reading);
inline RuleRequest rule_request(const ReadOptions& reading) {
  return {overridden({}, pixel_flags(reading))};
}

// Tells the observer what it settled. Rejects images that cannot be read or need --bands.
ImageSurvey survey_images(const Samples& samples, Context context, const RuleRequest& request = {});

// --frames, or what suits the samples without it.
int frames_to_take(const ReadOptions& reading, const ImageSurvey& survey);

// Only the rule, and with a warning where `survey_images` would reject the images.
PixelRule likely_rule(const Samples& samples, Context context, const RuleRequest& request);

// Rejects samples whose pixels have been through another rule than `wanted`.
void check_applied_rule(const Samples& samples, const PixelRule& wanted);

}  // namespace flatout::inline data
