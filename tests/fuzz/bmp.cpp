#include <cstdlib>
#include <vector>

#include "fuzz.h"
#include "image/byte_order.h"
#include "image/codecs/codecs.h"

void flatout::testing::fuzz_one(std::string input) {
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  // A few bytes of runs can describe the largest image allowed, which is only slow.
  if (file.size() > 30 && (file[30] == 1 || file[30] == 2) &&
      std::abs(1.0 * static_cast<std::int32_t>(little_endian(file, 18, 4)) *
               static_cast<std::int32_t>(little_endian(file, 22, 4))) > 1e5) {
    return;
  }
  Buffer buffer;
  try {
    if (decode_bmp(file, buffer).pixels.size().area() < 1) std::abort();
  } catch (const BadImage&) {
    return;
  }
}
