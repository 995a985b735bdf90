#include "fuzz.h"
#include "read_all.h"

void flatout::testing::fuzz_one(std::string input) {
  Opening opening = quiet_opening();
  read_all(open_dataset(fuzz_folder().write("train.parquet", input), opening));
}
