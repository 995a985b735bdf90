#pragma once

#include <cstddef>
#include <string>

#include "data/sources/input_file.h"

namespace flatout::inline data {

// A file that is mapped to save copying it. If it is cut short, touching what is gone cannot be
// turned into an exception, so the process ends with `message` and status 1 in place of SIGBUS.
class GuardedMap {
 public:
  GuardedMap(const InputFile& file, const std::string& message);
  ~GuardedMap();
  GuardedMap(const GuardedMap&) = delete;
  GuardedMap& operator=(const GuardedMap&) = delete;

  // Empty if the file could not be mapped.
  Bytes bytes() const { return bytes_; }
  const std::string& last_words() const { return last_words_; }

 private:
  Bytes bytes_;
  std::string last_words_;
};

}  // namespace flatout::inline data
