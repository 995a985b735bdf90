#pragma once

#include <cstdlib>

#include "data/dataset.h"

namespace flatout::testing {

inline Opening quiet_opening() {
  static ThreadPool pool(1);
  static Observer quiet;
  return {.context = {pool, quiet}};
}

// Reads every byte, where the sanitizer sees it.
inline void touch(Bytes bytes) {
  static volatile unsigned sum = 0;
  for (const std::uint8_t byte : bytes) sum = sum + byte;
}

inline void read_all(const Dataset& dataset) {
  Buffer buffer;
  for (const auto& source : {dataset.train, dataset.validation, dataset.test}) {
    for (std::int64_t index = 0; source && index < source->size(); ++index) {
      if (source->name(index).empty()) std::abort();
      try {
        touch(source->read(index, buffer).bytes());
      } catch (const BadImage&) {
        continue;
      }
    }
  }
}

}  // namespace flatout::testing
