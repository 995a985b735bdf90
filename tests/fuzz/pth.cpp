#include "formats/tensor_file.h"
#include "fuzz.h"

// Mutations reach the pickle through the legacy seeds, and the zipped ones that have no CRCs.
void flatout::testing::fuzz_one(std::string input) {
  read_tensor_file(fuzz_folder().write("model.pth", input));
}
