#pragma once

#include <stdexcept>

namespace flatout::inline base {

// The observer asked for a stop.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace flatout::inline base
