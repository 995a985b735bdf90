#include "fuzz.h"
#include "read_all.h"

// A table that is found in a folder. The first byte chooses CSV or JSON Lines, and whether the
// images lie in class folders.
void flatout::testing::fuzz_one(std::string input) {
  if (input.empty()) return;
  const std::string root = std::to_string(input[0] & 3);
  for (const char* name : {"/train/a/1.jpg", "/train/a/007.png", "/test/1.jpg", "/test/2.jpg"})
    fuzz_folder().write(root + name, "");
  fuzz_folder().write(root + ((input[0] & 1) != 0 ? "/train/b/2.jpg" : "/train/a/2.jpg"), "");
  fuzz_folder().write(root + ((input[0] & 2) != 0 ? "/labels.jsonl" : "/labels.csv"),
                      input.substr(1));
  Opening opening = quiet_opening();
  read_all(open_dataset(fuzz_folder().path() / root, opening));
}
