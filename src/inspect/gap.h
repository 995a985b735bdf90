#pragma once

#include <cstdint>
#include <vector>

#include "flatout/compare.h"

namespace flatout::inline inspect {

// Whether a model was right on one image.
struct Answer {
  std::uint64_t image = 0;
  std::uint64_t unit = 0;  // the images of a unit tend to be right or wrong together
  bool is_right = false;
};

// Its interval allows for that many comparisons being made.
Gap gap_between(const std::vector<Answer>& better, const std::vector<Answer>& worse,
                int comparisons);

}  // namespace flatout::inline inspect
