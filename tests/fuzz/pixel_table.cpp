#include "data/sources/tables/pixel_table.h"

#include "fuzz.h"
#include "read_all.h"

void flatout::testing::fuzz_one(std::string input) {
  Opening opening = quiet_opening();
  read_all(open_pixel_tables({fuzz_folder().write("train.csv", input)}, opening));
}
