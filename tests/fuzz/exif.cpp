#include <cstdlib>
#include <vector>

#include "fuzz.h"
#include "image/orientation.h"

void flatout::testing::fuzz_one(std::string input) {
  const std::vector<std::uint8_t> block(input.begin(), input.end());
  const std::vector<std::uint8_t> pixels(6);
  Buffer buffer;
  const ImageView upright =
      Orientation::from_metadata(block, block).make_upright({pixels.data(), 2, 3, 1}, buffer);
  if (upright.size().area() != 6) std::abort();
}
