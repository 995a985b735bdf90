// Usage: weights_probe INPUT OUTPUT
// Writes what read_tensor_file finds as safetensors. A refusal exits with status 2.

#include <cstdio>

#include "flatout/error.h"
#include "formats/safetensors.h"
#include "formats/tensor_file.h"

int main(int count, char** words) {
  if (count != 3) return 1;
  try {
    flatout::write_safetensors(words[2], flatout::read_tensor_file(words[1]));
  } catch (const flatout::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
