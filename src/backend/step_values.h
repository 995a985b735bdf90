#pragma once

#include <cstdint>

namespace flatout::inline backend {

// What changes from step to step. It lives on the device, so launches never change.
struct StepValues {
  // How many samples the batch has; at least 1. A kernel sees the filled rows of its own input.
  std::int32_t samples = 0;
  float learning_rate = 0;
  std::uint64_t random_key = 0;  // differs in every pass of a run

  // A batch may go through in parts, whose results are accumulated.
  std::int32_t part = 0;
  std::int32_t parts = 1;
  float share = 1;  // this part's share of the batch

  // Ranks divide each part among them. One that gets nothing runs a dummy row with a share of 0.
  float rank_share = 1;
  std::int64_t first_row = 0;  // of this rank's, within the part
};

}  // namespace flatout::inline backend
