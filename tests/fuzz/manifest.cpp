#include "data/sources/tables/manifest.h"

#include <cstdlib>

#include "fuzz.h"
#include "read_all.h"

// The listed paths are arbitrary, so none of them is opened.
void flatout::testing::fuzz_one(std::string input) {
  static const auto kImage = fuzz_folder().write("007.jpg", "");
  Opening opening = quiet_opening();
  const Dataset dataset = open_manifest(fuzz_folder().write("list.csv", input), opening);
  if (dataset.train->name(dataset.train->size() - 1).empty()) std::abort();
}
