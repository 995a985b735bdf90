#include "image/codecs/jpeg.h"

#include <vector>

#include "base/arithmetic.h"
#include "fuzz.h"
#include "image/image_memory.h"

// For our Huffman decoder and sparse coefficients. The input's length chooses the reduction and the
// part.
void flatout::testing::fuzz_one(std::string input) {
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  static const ImageMemoryLimit kLimit(10'000, 1);
  JpegReader reader;
  Buffer buffer;
  try {
    reader.open(file);
    if (reader.size().area() > 100'000) return;
    const int reduction = 1 << file.size() % 4;
    const auto height = static_cast<int>(divide_up(reader.size().height, reduction));
    const auto width = static_cast<int>(divide_up(reader.size().width, reduction));
    const auto top = static_cast<int>(file.size() / 4 % height);
    const auto left = static_cast<int>(file.size() / 4 % width);
    reader.read({top, left, height - top, (width - left + 1) / 2}, reduction, buffer);
  } catch (const BadImage&) {
    return;
  }
}
