#include "fuzz.h"
#include "read_all.h"

// The first byte is the length of the file of names, which comes before the batch.
void flatout::testing::fuzz_one(std::string input) {
  if (input.empty()) return;
  const std::string names = input.substr(1, static_cast<unsigned char>(input[0]));
  for (const char* file : {"batches.meta.txt", "fine_label_names.txt"})
    fuzz_folder().write(file, names);
  Opening opening = quiet_opening();
  read_all(open_dataset(fuzz_folder().write("train.bin", input.substr(1 + names.size())), opening));
}
