#include <vector>

#include "decode_file.h"
#include "fuzz.h"
#include "image/codecs/png_text.h"

// The texts are also read alone, because few inputs get past libpng's checksums.
void flatout::testing::fuzz_one(std::string input) {
  find_png_orientation(std::vector<std::uint8_t>(input.begin(), input.end()));
  decode_file(decode_png, input);
}
