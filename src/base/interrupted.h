#pragma once

#include <stdexcept>

namespace flatout {

// The observer asked for a stop.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace flatout
