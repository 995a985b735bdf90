#include "fuzz.h"
#include "read_all.h"

// The members' names also take the rules for layouts through trees that nobody would make.
void flatout::testing::fuzz_one(std::string input) {
  Opening opening = quiet_opening();
  const Dataset dataset = open_dataset(fuzz_folder().write("data.zip", input), opening);
  // A table's paths may lead out of the zip.
  if (dataset.kind == "class folders") read_all(dataset);
}
