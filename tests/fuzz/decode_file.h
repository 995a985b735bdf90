#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "image/codecs/codecs.h"

namespace flatout::testing {

// The input's length chooses the rule. Little memory keeps large images quick, and reduces some.
inline void decode_file(Orientation (&codec)(Bytes, Raster&), const std::string& input) {
  static const ImageMemoryLimit kLimit(2'000'000, 1);
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  const std::vector<PixelRule> rules{
      {}, {.legacy = true}, {{2}, ValueRange{-5, 300}, Alpha::black}, {{4, 1, 2}}};
  Raster raster(rules[file.size() % 4], file.size() % 3 == 0 ? Scrutiny::survey : Scrutiny::usual);
  try {
    Buffer buffer;
    const Orientation orientation = codec(file, raster);
    if (orientation.make_upright(raster.finish(), buffer).size().area() < 1) std::abort();
  } catch (const BadImage&) {
    return;
  }
}

}  // namespace flatout::testing
