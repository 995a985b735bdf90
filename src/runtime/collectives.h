#pragma once

#include "backend/backend.h"
#include "ops/exchange.h"

namespace flatout::inline runtime {

// How one rank's programs reach the others'.
struct Ranks {
  Group* group = &alone();
  Communicator* communicator = nullptr;
};

Kernel prepare_collective(const Signature& node, Backend& backend, const Ranks& ranks);

}  // namespace flatout::inline runtime
