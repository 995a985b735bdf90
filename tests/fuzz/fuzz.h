#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "flatout/error.h"
#include "support/files.h"

namespace flatout::testing {

// Each target defines this. It may refuse its input with InputError, and in no other way.
void fuzz_one(std::string input);

inline const TemporaryFolder& fuzz_folder() {
  static const TemporaryFolder kFolder;
  return kFolder;
}

}  // namespace flatout::testing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    flatout::testing::fuzz_one({data, data + size});
  } catch (const flatout::InputError&) {
    return 0;
  }
  return 0;
}
