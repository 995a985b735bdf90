#pragma once

#include <stdexcept>

namespace flatout {

// A fault in what the caller supplied. The message names the file or option, the cause and the
// remedy. Every other failure is some other std::exception.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace flatout
