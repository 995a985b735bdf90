#include "data/sources/idx.h"

#include "fuzz.h"
#include "read_all.h"

// The first byte is the length of the labels file, which comes before the images file.
void flatout::testing::fuzz_one(std::string input) {
  if (input.empty()) return;
  const std::string labels = input.substr(1, static_cast<unsigned char>(input[0]));
  fuzz_folder().write("labels-idx1-ubyte", labels);
  read_all({"", open_idx(fuzz_folder().write("images-idx3-ubyte", input.substr(1 + labels.size())),
                         {})});
}
